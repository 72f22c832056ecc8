/*
 * loans.c
 *		Borrowing SQL Server's handle to its log, for --borrow-handles.
 *
 * SQL Server shares its log with nobody, so the only way to the live file is a duplicate of the
 * handle that it has.  A duplicate is the same open file, which sets the rules:
 *
 * - It carries the right to read and no other.
 * - It lasts for one read, because it keeps the file locked even after SQL Server has closed it.
 * - It must be for overlapped I/O, or a read would move the owner's file pointer.
 * - It is checked each time, because the owner may have reused the handle's number.
 */
#include "broker/server/windows/loans.h"

#include <errno.h>
#include <stdlib.h>
#include <windows.h>

#include <tlhelp32.h>
#include <winternl.h>

#include "broker/server/log.h"
#include "broker/server/windows/errors.h"
#include "broker/server/windows/handles.h"

#define LENDER_PROGRAM L"sqlservr.exe"

/* From ntdll, whose headers lack them. */
#define SYSTEM_EXTENDED_HANDLE_INFORMATION ((SYSTEM_INFORMATION_CLASS) 64)
#define INFO_LENGTH_MISMATCH ((NTSTATUS) 0xC0000004)

typedef struct SystemHandle
{
	void *object;
	ULONG_PTR process_id;
	HANDLE value;
	ULONG access;
	USHORT trace;
	USHORT type;
	ULONG attributes;
	ULONG reserved;
} SystemHandle;

typedef struct SystemHandles
{
	ULONG_PTR count;
	ULONG_PTR reserved;
	SystemHandle handles[];
} SystemHandles;

#define FIRST_LIST_SIZE (1UL << 20)
#define MAX_LIST_SIZE (1UL << 30)

typedef struct Loan
{
	uint64_t identity;
	DWORD process_id;
	HANDLE value; /* in that process */
} Loan;

static bool enabled;

/* One for each log that was ever borrowed. */
static SRWLOCK lock = SRWLOCK_INIT;
static Loan *loans;
static size_t loan_count;

/* SQL Server's own account needs no privilege, so it is no error to lack it. */
void
loans_enable(void)
{
	TOKEN_PRIVILEGES wanted = {1, {{.Attributes = SE_PRIVILEGE_ENABLED}}};
	HANDLE token;

	enabled = true;
	if (!OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token))
		return;
	if (LookupPrivilegeValueW(NULL, L"SeDebugPrivilege", &wanted.Privileges[0].Luid))
		(void) AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL);
	CloseHandle(token);
}

static size_t
position_of(uint64_t identity)
{
	size_t position = 0;

	while (position < loan_count && loans[position].identity != identity)
		position++;
	return position;
}

static bool
recall(uint64_t identity, Loan *loan)
{
	size_t position;
	bool known;

	AcquireSRWLockShared(&lock);
	position = position_of(identity);
	known = position < loan_count;
	if (known)
		*loan = loans[position];
	ReleaseSRWLockShared(&lock);
	return known;
}

static int
remember(const Loan *loan)
{
	size_t position;
	Loan *grown;

	AcquireSRWLockExclusive(&lock);
	position = position_of(loan->identity);
	grown = realloc(loans, (loan_count + 1) * sizeof(Loan));
	if (grown != NULL)
	{
		loans = grown;
		loans[position] = *loan;
		loan_count += position == loan_count;
	}
	ReleaseSRWLockExclusive(&lock);
	return grown != NULL ? 0 : ENOMEM;
}

static bool
is_overlapped(HANDLE handle)
{
	IO_STATUS_BLOCK status;
	ULONG mode;

	return NT_SUCCESS(
			   NtQueryInformationFile(handle, &status, &mode, sizeof(mode), FileModeInformation)) &&
		   (mode & (FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT)) == 0;
}

/* NULL unless the loan's handle is open on the loan's file. */
static HANDLE
duplicate(HANDLE process, const Loan *loan)
{
	BrokerFileInfo info;
	HANDLE handle;

	if (!DuplicateHandle(process, loan->value, GetCurrentProcess(), &handle,
						 FILE_READ_DATA | FILE_READ_ATTRIBUTES, FALSE, 0))
		return NULL;
	if (handle_describe(handle, &info) == 0 && info.kind == BROKER_KIND_FILE &&
		info.identity == loan->identity && is_overlapped(handle))
		return handle;
	CloseHandle(handle);
	return NULL;
}

/* The caller frees the list.  NULL on failure. */
static SystemHandles *
list_handles(void)
{
	for (ULONG size = FIRST_LIST_SIZE; size <= MAX_LIST_SIZE; size *= 2)
	{
		SystemHandles *list = malloc(size);
		NTSTATUS status;

		if (list == NULL)
			break;
		status = NtQuerySystemInformation(SYSTEM_EXTENDED_HANDLE_INFORMATION, list, size, NULL);
		if (NT_SUCCESS(status))
			return list;
		free(list);
		if (status != INFO_LENGTH_MISMATCH)
			break;
	}
	return NULL;
}

/* The number of the type "file" differs between releases of Windows, so a sample must tell it. */
static USHORT
type_of(const SystemHandles *list, HANDLE sample)
{
	for (ULONG_PTR i = 0; i < list->count; i++)
	{
		if (list->handles[i].process_id == GetCurrentProcessId() &&
			list->handles[i].value == sample)
			return list->handles[i].type;
	}
	return 0;
}

static int
search_process(const SystemHandles *list, USHORT file_type, Loan *loan)
{
	const ULONG access = FILE_READ_DATA | FILE_WRITE_DATA;
	HANDLE process = OpenProcess(PROCESS_DUP_HANDLE, FALSE, loan->process_id);
	HANDLE found = NULL;

	if (process == NULL)
		return GetLastError() == ERROR_ACCESS_DENIED ? LENDER_REFUSES : LENDER_NOT_FOUND;
	for (ULONG_PTR i = 0; found == NULL && i < list->count; i++)
	{
		const SystemHandle *candidate = &list->handles[i];

		if (candidate->process_id != loan->process_id || candidate->type != file_type ||
			(candidate->access & access) != access)
			continue;
		loan->value = candidate->value;
		found = duplicate(process, loan);
	}
	CloseHandle(process);
	if (found == NULL)
		return LENDER_NOT_FOUND;
	CloseHandle(found);
	return 0;
}

/* A host may run several instances.  One that refuses could be the one, so that is reported. */
static int
search_instances(const SystemHandles *list, USHORT file_type, Loan *loan)
{
	HANDLE processes = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
	PROCESSENTRY32W entry = {.dwSize = sizeof(entry)};
	int outcome = LENDER_NOT_FOUND;

	if (processes == INVALID_HANDLE_VALUE)
		return last_error();
	for (BOOL more = Process32FirstW(processes, &entry); more && outcome != 0;
		 more = Process32NextW(processes, &entry))
	{
		int error;

		if (_wcsicmp(entry.szExeFile, LENDER_PROGRAM) != 0)
			continue;
		loan->process_id = entry.th32ProcessID;
		error = search_process(list, file_type, loan);
		if (error != LENDER_NOT_FOUND)
			outcome = error;
	}
	CloseHandle(processes);
	return outcome;
}

int
loan_arrange(uint64_t identity)
{
	Loan loan = {.identity = identity};
	SystemHandles *list;
	HANDLE sample;
	int error;

	if (!enabled)
		return LOG_IS_LOCKED;
	sample = CreateFileW(L"NUL", GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL,
						 OPEN_EXISTING, 0, NULL);
	if (sample == INVALID_HANDLE_VALUE)
		return last_error();
	list = list_handles();
	error = list ? search_instances(list, type_of(list, sample), &loan) : LENDER_NOT_FOUND;
	free(list);
	CloseHandle(sample);
	if (error != 0)
		return error;
	log_line("reading a locked log through the handle of process %lu", loan.process_id);
	return remember(&loan);
}

bool
loan_is_arranged(uint64_t identity)
{
	Loan loan;

	return recall(identity, &loan);
}

static HANDLE
borrow(uint64_t identity)
{
	HANDLE process;
	HANDLE handle;
	Loan loan;

	if (!recall(identity, &loan) ||
		(process = OpenProcess(PROCESS_DUP_HANDLE, FALSE, loan.process_id)) == NULL)
		return NULL;
	handle = duplicate(process, &loan);
	CloseHandle(process);
	return handle;
}

int
loan_read(uint64_t identity, uint64_t offset, size_t length, uint8_t *into, size_t *got)
{
	HANDLE handle = borrow(identity);
	int error;

	if (handle == NULL)
	{
		error = loan_arrange(identity);
		if (error != 0 && error != LENDER_NOT_FOUND)
			return error;
		handle = borrow(identity);
	}
	if (handle == NULL)
		return LENDER_HAS_CLOSED;
	error = handle_read(handle, offset, length, into, got);
	CloseHandle(handle);
	return error;
}
