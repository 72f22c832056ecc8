/*
 * report.c
 *		Faults as PostgreSQL errors, and back again.
 *
 * The code's name travels in the error's detail, where a client can match on it too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/resowner.h"

#include "common/report.h"

#define CODE_DETAIL "The problem's code is \"%s\"."

char *
printable_text(const char *text)
{
	StringInfoData out;
	int left = (int) strlen(text);

	initStringInfo(&out);
	while (left > 0)
	{
		int valid = pg_encoding_verifymbstr(GetDatabaseEncoding(), text, left);

		appendBinaryStringInfo(&out, text, valid);
		if (valid < left)
			appendStringInfo(&out, "\\x%02x", (unsigned char) text[valid++]);
		text += valid;
		left -= valid;
	}
	return out.data;
}

void
raise_fault_with_fix(const Fault *fault, const char *fix)
{
	const FaultInfo *info = fault_info(fault->code);
	const char *state = info->sqlstate;

	ereport(ERROR, (errcode(MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])),
					errmsg_internal("%s", printable_text(fault->detail)),
					errdetail_internal(CODE_DETAIL, info->name), errhint("%s", fix)));
	pg_unreachable();
}

void
raise_fault(const Fault *fault)
{
	raise_fault_with_fix(fault, fault_info(fault->code)->fix);
}

void
raise_problem(FaultCode code, const char *format, ...)
{
	Fault fault = {.code = code};
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(fault.detail, sizeof(fault.detail), format, arguments);
	va_end(arguments);
	raise_fault(&fault);
}

FaultCode
fault_of_error(const ErrorData *error)
{
	for (int code = FAULT_NONE + 1; error->detail != NULL && code < FAULT_CODE_COUNT; code++)
	{
		char detail[128];

		snprintf(detail, sizeof(detail), CODE_DETAIL, fault_info(code)->name);
		if (strcmp(error->detail, detail) == 0)
			return code;
	}
	return FAULT_NONE;
}

static ErrorData *
run_in_subtransaction(void (*work)(void *arg), void *arg, void (*end)(void))
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(arg);
		end();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return error;
}

ErrorData *
try_in_subtransaction(void (*work)(void *arg), void *arg)
{
	return run_in_subtransaction(work, arg, ReleaseCurrentSubTransaction);
}

ErrorData *
try_and_undo(void (*work)(void *arg), void *arg)
{
	return run_in_subtransaction(work, arg, RollbackAndReleaseCurrentSubTransaction);
}
