/*
 * fault.c
 *		Failures as values.
 */
#include "format/fault.h"

#include <stdarg.h>
#include <stdio.h>

static const FaultInfo fault_table[FAULT_CODE_COUNT] = {
	{"none", "00000", REACH_PASSING, ""},
#define FAULT_CODE(symbol, name, sqlstate, reach, fix) {name, sqlstate, REACH_##reach, fix},
#include "format/fault_codes.h"
#undef FAULT_CODE
};

const FaultInfo *
fault_info(FaultCode code)
{
	return &fault_table[code];
}

void
fault_set(Fault *fault, FaultCode code, const char *format, ...)
{
	va_list arguments;

	fault->code = code;
	va_start(arguments, format);
	(void) vsnprintf(fault->detail, sizeof(fault->detail), format, arguments);
	va_end(arguments);
}
