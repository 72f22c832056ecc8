"""The syntax trees of expressions and queries."""
from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Optional

Name = tuple[str, ...]


class Node:
    """An expression: a scalar, or one of the Predicate classes."""


class Predicate(Node):
    pass


class Query:
    pass


@dataclass
class TypeName:
    name: Name
    arguments: tuple[int, ...]


@dataclass
class Literal(Node):
    kind: str       # null, number, string, unicode or binary
    text: str


@dataclass
class Column(Node):
    name: Name


@dataclass
class Variable(Node):
    name: str


@dataclass
class Default(Node):
    pass


@dataclass
class Star(Node):
    qualifier: Name


@dataclass
class Unary(Node):
    operator: str
    operand: Node


@dataclass
class Binary(Node):
    operator: str
    left: Node
    right: Node


@dataclass
class Collate(Node):
    operand: Node
    collation: str


@dataclass
class Cast(Node):
    operand: Node
    type: TypeName
    style: Optional[Node]
    tolerant: bool


@dataclass
class Case(Node):
    branches: tuple[tuple[Node, Node], ...]
    otherwise: Node


@dataclass
class Ordering:
    key: Node
    descending: bool


@dataclass
class Window:
    partition: tuple[Node, ...]
    order: tuple[Ordering, ...]


@dataclass
class Call(Node):
    name: str       # upper case; .METHOD on its first argument; TYPE::METHOD
    arguments: tuple[Node, ...]
    distinct: bool = False
    window: Optional[Window] = None
    within_group: tuple[Ordering, ...] = ()


@dataclass
class Subquery(Node):
    query: Query


@dataclass
class Comparison(Predicate):
    operator: str
    left: Node
    right: Node


@dataclass
class Logical(Predicate):
    operator: str
    terms: tuple[Node, ...]


@dataclass
class Not(Predicate):
    operand: Node


@dataclass
class IsNull(Predicate):
    operand: Node


@dataclass
class Like(Predicate):
    operand: Node
    pattern: Node
    escape: Optional[Node]


@dataclass
class InList(Predicate):
    operand: Node
    items: tuple[Node, ...]


@dataclass
class InQuery(Predicate):
    operand: Node
    query: Query


@dataclass
class Exists(Predicate):
    query: Query


@dataclass
class FromItem:
    """A table or view (name), a table function (name and arguments) or a derived table."""
    name: Name = ()
    arguments: Optional[tuple[Node, ...]] = None
    query: Optional[Query] = None
    alias: Optional[str] = None
    column_names: tuple[str, ...] = ()
    hints: frozenset[str] = frozenset()
    outer: bool = False         # LEFT JOIN or OUTER APPLY
    lateral: bool = False       # APPLY
    condition: Optional[Node] = None
    changes_of: Name = ()       # the table of CHANGETABLE, whose argument is the version


@dataclass
class SelectItem:
    value: Node
    alias: Optional[str] = None
    variable: Optional[str] = None


@dataclass
class Select(Query):
    items: tuple[SelectItem, ...]
    sources: tuple[FromItem, ...] = ()
    where: Optional[Node] = None
    distinct: bool = False
    top: Optional[Node] = None
    group: tuple[Node, ...] = ()
    having: Optional[Node] = None
    order: tuple[Ordering, ...] = ()
    offset: Optional[Node] = None
    into: Name = ()


@dataclass
class Values(Query):
    rows: tuple[tuple[Node, ...], ...]


@dataclass
class SetOperation(Query):
    operator: str   # UNION, UNION ALL, EXCEPT or INTERSECT
    parts: tuple[Query, ...]


NULL = Literal("null", "")


def conjuncts(node: Optional[Node]) -> list[Node]:
    if isinstance(node, Logical) and node.operator == "AND":
        return [part for term in node.terms for part in conjuncts(term)]
    return [] if node is None else [node]


def walk(node: Any) -> list[Node]:
    """The expression and all those inside it, but not inside its subqueries."""
    if isinstance(node, tuple):
        return [found for part in node for found in walk(part)]
    if isinstance(node, (Literal, Column, Variable, Subquery)):
        return [node]
    if isinstance(node, (Node, Ordering, Window, SelectItem)):
        return ([node] if isinstance(node, Node) else []) + walk(tuple(vars(node).values()))
    return []
