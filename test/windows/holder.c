/*
 * holder.c
 *		Holds a file as SQL Server is said to hold its log: unshared, unbuffered, overlapped, and
 *		bound to a completion port.
 *
 * Usage: holder FILE overlapped|synchronous.  At the end of its input it prints how many
 * completions reached its port, although it has started no I/O itself.
 */
#include <stdio.h>
#include <string.h>
#include <windows.h>

int
main(int argc, char **argv)
{
	BOOL overlapped = argc == 3 && strcmp(argv[2], "overlapped") == 0;
	DWORD flags = FILE_FLAG_NO_BUFFERING | FILE_FLAG_WRITE_THROUGH;
	HANDLE file = CreateFileA(argv[1], GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING,
							  flags | (overlapped ? FILE_FLAG_OVERLAPPED : 0), NULL);
	HANDLE port = overlapped ? CreateIoCompletionPort(file, NULL, 1, 0) : NULL;
	OVERLAPPED *request;
	ULONG_PTR key;
	DWORD length;
	int completions = 0;

	if (file == INVALID_HANDLE_VALUE || (overlapped && port == NULL))
	{
		printf("error %lu\n", GetLastError());
		return 1;
	}
	puts("holding");
	(void) fflush(stdout);
	while (getchar() != EOF)
		continue;
	while (overlapped && (GetQueuedCompletionStatus(port, &length, &key, &request, 0) || request))
		completions++;
	CloseHandle(file);
	printf("%d completions\n", completions);
	return 0;
}
