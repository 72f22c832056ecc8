"""Result types and arithmetic of the operators."""
import operator
from decimal import ROUND_DOWN, Decimal
from typing import Any, Callable, Sequence

from ..engine.session import Session
from ..errors import SqlError, compile_error
from ..values import temporal
from ..values.collation import join_pairs
from ..values.convert import OLD_DATES, Mode, number_fitter, unchanged
from ..values.types import (INT, MAX, NUMBERS, PRECEDENCE, SCALED_TIMES, SIZED, SqlType, make_type,
                            sized)
from .scope import COLUMN, Expr

BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def apply(type: SqlType, function: Callable[..., Any], *arguments: Expr) -> Expr:
    """The function of the arguments, or NULL if one of them is."""
    runs = [argument.run for argument in arguments]

    def one() -> Any:
        value = runs[0]()
        return None if value is None else function(value)

    def several() -> Any:
        values = [run() for run in runs]
        return None if None in values else function(*values)

    return Expr(type, one if len(runs) == 1 else several,
                strength=max((argument.strength for argument in arguments), default=0))


def coerce(session: Session, value: Expr, type: SqlType, mode: Mode = Mode.IMPLICIT) -> Expr:
    convert = session.converter(value.type, type, mode)
    if convert is unchanged:
        return value._replace(type=type)
    return apply(type, convert, value)._replace(nullable=value.nullable)


def _decimal(precision: int, scale: int, least_scale: int = 0) -> SqlType:
    if precision > 38:
        scale = max(scale - (precision - 38), min(scale, least_scale))
    return make_type("numeric", [min(precision, 38), scale])


def _common_string(values: Sequence[Expr], name: str) -> SqlType:
    texts = [value for value in values if value.type.family == "string"]
    strength = max((value.strength for value in texts), default=0)
    collations = [value.type.collation for value in texts if value.strength == strength]
    if strength >= COLUMN and len(set(collations)) > 1:
        first, second = sorted({collation.name for collation in collations})[:2]
        raise compile_error(468, f'Cannot resolve the collation conflict between "{first}" and '
                                 f'"{second}".')
    lengths = [value.type.length for value in values]
    if len({value.type.name for value in values}) > 1 or MAX in lengths:
        name = "nvarchar" if name[0] == "n" else "var" + name.removeprefix("var")
    return sized(name, MAX if MAX in lengths else max(lengths), *collations[:1])


def common_type(values: Sequence[Expr]) -> SqlType:
    """The type that CASE, UNION and comparisons bring their operands to."""
    values = [value for value in values if value.type.name != "null"] or values
    types = [value.type for value in values]
    top = max(types, key=lambda type: PRECEDENCE[type.name])
    if all(type == top for type in types):
        return top
    if top.name in SIZED:
        return _common_string(values, top.name)
    if top.family == "decimal":
        numbers = [type for type in types if type.family in NUMBERS]
        scale = max(type.scale for type in numbers)
        digits = max(type.precision - type.scale for type in numbers)
        return _decimal(digits + scale, scale)._replace(name=top.name)
    if top.name in SCALED_TIMES:
        return make_type(top.name, [max(type.scale if type.name in SCALED_TIMES else
                                        0 if type.name == "date" else 7 for type in types)])
    return top


def _decimal_result(symbol: str, left: SqlType, right: SqlType) -> SqlType:
    scale = max(left.scale, right.scale)
    digits = [type.precision - type.scale for type in (left, right)]
    if symbol in "+-":
        return _decimal(max(digits) + scale + (max(digits) + scale < 38), scale)
    if symbol == "*":
        return _decimal(left.precision + right.precision + 1, left.scale + right.scale, 6)
    if symbol == "%":
        return _decimal(min(digits) + scale, scale)
    scale = max(6, left.scale + right.precision + 1)
    return _decimal(digits[0] + right.scale + scale, scale, 6)


def _calculator(symbol: str, type: SqlType) -> Callable[[Any, Any], Any]:
    def divide(left: Any, right: Any) -> Any:
        if not right:
            raise SqlError(8134, "Divide by zero error encountered.")
        if type.family == "float":
            return left / right
        if symbol == "%":
            return Decimal(left) % right
        return (Decimal(left) / right).quantize(Decimal(1).scaleb(-type.scale), ROUND_DOWN)

    fit = number_fitter(type)
    calculate = {"+": operator.add, "-": operator.sub, "*": operator.mul, **BITWISE}.get(
        symbol, divide)
    return lambda left, right: fit(calculate(left, right))


def _concatenate(session: Session, left: Expr, right: Expr, common: SqlType) -> Expr:
    lengths = (left.type.length, right.type.length)
    name = "nvarchar" if common.is_unicode else "var" + common.name.removeprefix("var")
    limit = 4000 if common.is_unicode else 8000
    type = sized(name, MAX if MAX in lengths else min(sum(lengths), limit), common.collation)
    left, right = coerce(session, left, type), coerce(session, right, type)
    end = None if type.length == MAX else limit
    if type.family == "binary":
        return apply(type, lambda a, b: (a + b)[:end], left, right)
    joined = apply(type, lambda a, b: join_pairs(a + b)[:end], left, right)
    if session.is_on("CONCAT_NULL_YIELDS_NULL"):
        return joined
    return joined._replace(run=lambda: right.run() if left.run() is None
                           else left.run() if right.run() is None else joined.run())


def binary(session: Session, symbol: str, left: Expr, right: Expr) -> Expr:
    type = common_type([left, right])
    if type.name == "null":
        type = INT
    if symbol == "+" and type.name in SIZED:
        return _concatenate(session, left, right, type)
    if type.name in OLD_DATES and symbol in "+-":
        sign = 1 if symbol == "+" else -1
        return apply(type, lambda a, b: temporal.fit(a + sign * (b - temporal.YEAR_1900), 0, type),
                     coerce(session, left, type), coerce(session, right, type))
    if (type.family != "integer" if symbol in BITWISE else type.family not in NUMBERS
            or type.name == "bit" or symbol == "%" and type.family == "float"):
        raise compile_error(8117, f"Operand data type {type.name} is invalid for the '{symbol}' "
                                  "operator.")
    left, right = (side if side.type.family in NUMBERS and type.family != "float"
                   else coerce(session, side, type) for side in (left, right))
    if type.family == "decimal":
        type = _decimal_result(symbol, left.type, right.type)
    return apply(type, _calculator(symbol, type), left, right)


def unary(symbol: str, operand: Expr) -> Expr:
    type = operand.type
    if symbol == "+" or type.name == "null":
        return operand._replace(origin=None)
    if type.family not in (("integer",) if symbol == "~" else NUMBERS):
        raise compile_error(8117, f"Operand data type {type.name} is invalid for the '{symbol}' "
                                  "operator.")
    if symbol == "~":
        mask = {"bit": 1, "tinyint": 255}.get(type.name, -1)
        return apply(type, lambda value: value ^ mask, operand)
    if type.name in ("tinyint", "bit"):
        type = make_type("smallint")
    fit = number_fitter(type)
    return apply(type, lambda value: fit(-value), operand)._replace(nullable=operand.nullable)
