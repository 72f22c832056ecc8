/*
 * spelling.c
 *		Values as people type and paste them.
 */
#include "postgres.h"

#include "common/spelling.h"

#define BLANKS " \t\r\n"

char *
without_blanks(const char *text)
{
	size_t length;

	text += strspn(text, BLANKS);
	length = strlen(text);
	while (length > 0 && strchr(BLANKS, text[length - 1]) != NULL)
		length--;
	return pnstrdup(text, length);
}

char *
without_quotes(const char *text)
{
	char *plain = without_blanks(text);
	const char *closer = plain[0] == '"' ? strchr(plain + 1, '"') : NULL;

	return closer != NULL && closer[1] == '\0' ? pnstrdup(plain + 1, closer - plain - 1) : plain;
}

char *
without_brackets(const char *text)
{
	char *plain = without_blanks(text);
	char *name = palloc0(strlen(plain) + 1);
	char *end = name;

	if (plain[0] != '[')
		return plain;
	for (const char *at = plain + 1; *at != '\0'; at++)
	{
		if (*at == ']' && *++at != ']')
			return *at == '\0' ? name : plain;
		*end++ = *at;
	}
	return plain;
}

char *
without_label(const char *text, const char *label)
{
	const char *sign = strchr(text, '=');
	size_t length = strlen(label);
	bool is_labelled = sign != NULL && (size_t) (sign - text) >= length &&
					   pg_strncasecmp(sign - length, label, length) == 0;

	return without_blanks(is_labelled ? sign + 1 : text);
}
