/*
 * test_lsn.c
 *		Log sequence numbers: their stored form, their order and their spellings.
 */
#include "format_fixtures.h"

#include <stdio.h>

static void
test_stored_form_prints_in_lower_case(void **state)
{
	Lsn lsn = get_lsn(bytes_of_hex("21000000 ca040000 0a00").data);
	char text[32];

	(void) snprintf(text, sizeof(text), LSN_FORMAT, LSN_ARGS(lsn));
	assert_string_equal(text, "00000021:000004ca:000a");
	assert_true(lsn_is_set(lsn));
	assert_false(lsn_is_set(NO_LSN));
}

static void
test_order_is_unsigned_and_by_part(void **state)
{
	const Lsn rising[] = {{0, 0, 0},		  {1, 1, 1}, {1, 1, 0xFFFF},	{1, 2, 0},
						  {1, UINT32_MAX, 1}, {2, 0, 0}, {UINT32_MAX, 0, 0}};

	for (size_t i = 0; i < COUNT_OF(rising); i++)
	{
		for (size_t j = 0; j < COUNT_OF(rising); j++)
		{
			assert_int_equal(lsn_after(rising[i], rising[j]), i > j);
			assert_int_equal(lsn_compare(rising[i], rising[j]) < 0, i < j);
			assert_int_equal(lsn_compare(lsn_max(rising[i], rising[j]), rising[i > j ? i : j]), 0);
			assert_int_equal(lsn_compare(lsn_min(rising[i], rising[j]), rising[i < j ? i : j]), 0);
		}
	}
}

static void
test_spellings(void **state)
{
	const char *spellings[] = {"0000002a:0000018f:000c", "2A:18F:C", "0x2a:18f:c", " 0X2a:18f:c\n"};
	Lsn lsn;

	for (size_t i = 0; i < COUNT_OF(spellings); i++)
	{
		assert_true(lsn_parse(spellings[i], &lsn));
		assert_lsn(lsn, 0x2a, 0x18f, 0xc);
	}
	assert_true(lsn_parse("ffffffff:ffffffff:ffff", &lsn));
	assert_lsn(lsn, UINT32_MAX, UINT32_MAX, UINT16_MAX);
}

static void
test_other_text_is_refused(void **state)
{
	const char *texts[] = {
		"",		 "0x",	   "1",		  "1:2",		   "1:2:",			":2:3",
		"1::3",	 "1:2:3:", "1:2:3 4", "123456789:2:3", "1:123456789:3", "1:2:12345",
		"g:2:3", "-1:2:3", "1: 2:3",  "1:2:\xff"};
	Lsn lsn;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_false(lsn_parse(texts[i], &lsn));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_stored_form_prints_in_lower_case),
		cmocka_unit_test(test_order_is_unsigned_and_by_part),
		cmocka_unit_test(test_spellings),
		cmocka_unit_test(test_other_text_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, fixtures_release);
}
