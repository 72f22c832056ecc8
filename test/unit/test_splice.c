/*
 * test_splice.c
 *		Reading an update's splices, and applying them to a row.
 */
#include "format_fixtures.h"

static uint8_t new_row[ROW_MAX_SIZE];
static size_t new_length;
static Fault fault;

/* An int, 4, and a varchar, "abc". */
#define ROW "30 00 0800 04000000 0200 00 0100 1200 616263"

/* The int becomes 9 and the varchar "aXYbc". */
static Blob
growing_update(void)
{
	Splice splices[] = {splice_of(4, 4, "04", "09"), splice_of(13, 13, "120061", "1400615859"),
						splice_of(17, 19, "63", "63")};

	return build_update(LOP_MODIFY_COLUMNS, splices, COUNT_OF(splices), bytes_of_text("key"));
}

static bool
applies(RowUpdate update, const char *old_row)
{
	return update_apply(update, bytes_of_hex(old_row), NULL, new_row, NULL, &new_length);
}

static void
assert_new_row(const char *hex)
{
	assert_same_bytes((Bytes){new_row, new_length}, bytes_of_hex(hex));
}

static void
test_one_splice(void **state)
{
	assert_true(applies(single_update(5, "0000", "0102"), ROW));
	assert_new_row("30 00 0800 04010200 0200 00 0100 1200 616263");
	assert_true(applies(single_update(13, "1200616263", "1000 7a"), ROW));
	assert_new_row("30 00 0800 04000000 0200 00 0100 1000 7a");
	assert_true(applies(single_update(18, "", "64"), ROW));
	assert_new_row(ROW "64");
}

static void
test_several_splices_that_move_bytes(void **state)
{
	RowUpdate update = update_of(growing_update());

	assert_same_bytes(update.key, bytes_of_text("key"));
	assert_true(applies(update, ROW));
	assert_new_row("30 00 0800 09000000 0200 00 0100 1400 6158596263");
}

static void
test_update_of_another_row_is_refused(void **state)
{
	Splice overlapping[] = {splice_of(4, 4, "0400", "0500"), splice_of(5, 5, "00", "01")};
	Splice misplaced[] = {splice_of(4, 5, "04", "05")};

	assert_false(applies(single_update(4, "05", "06"), ROW));
	assert_false(applies(single_update(17, "6364", "6465"), ROW));
	assert_false(applies(single_update(19, "", "64"), ROW));
	assert_false(applies(single_update(0, ROW, "30"), ROW));
	assert_false(
		applies(update_of(build_update(LOP_MODIFY_COLUMNS, overlapping, 2, (Bytes){0})), ROW));
	assert_false(
		applies(update_of(build_update(LOP_MODIFY_COLUMNS, misplaced, 1, (Bytes){0})), ROW));
}

static void
test_compensation_has_no_old_bytes(void **state)
{
	Splice undo = splice_of(4, 4, "", "07");

	undo.old_length = 1;
	assert_true(applies(update_of(build_update(LOP_MODIFY_ROW, &undo, 1, (Bytes){0})), ROW));
	assert_int_equal(new_length, 18);
	assert_int_equal(new_row[4], 7);
}

static void
test_version_tag_is_not_compared(void **state)
{
	const char *tagged = "50 00 0500 01 0100 00 1111111111111111 222222222222";

	assert_true(applies(single_update(8, "0000", "3333"), tagged));
	assert_false(applies(single_update(7, "0100", "0033"), tagged));
}

static void
test_unknown_bytes_are_not_compared_and_move_along(void **state)
{
	Bytes old_row = bytes_of_hex(ROW);
	uint8_t unknown[18] = {[13] = 1, [17] = 1};
	uint8_t new_unknown[ROW_MAX_SIZE];

	assert_true(update_apply(single_update(13, "ff", "010203"), old_row, unknown, new_row,
							 new_unknown, &new_length));
	assert_int_equal(new_length, 20);
	for (size_t at = 0; at < new_length; at++)
		assert_int_equal(new_unknown[at], at == 19);
}

static void
test_fragment_gets_its_length(void **state)
{
	assert_true(applies(single_update(14, "", "616263"), "08 00 0e00 0000010000000000 0300"));
	assert_new_row("08 00 1100 0000010000000000 0300 616263");
}

static void
test_row_cannot_outgrow_a_page(void **state)
{
	for (size_t size = ROW_MAX_SIZE; size <= ROW_MAX_SIZE + 1; size++)
	{
		Splice splice = {4, 4, 0, {NULL, 0}, {fixture_allocate(size), size - 18}};
		RowUpdate update = update_of(build_update(LOP_MODIFY_ROW, &splice, 1, (Bytes){0}));

		assert_int_equal(applies(update, ROW), size == ROW_MAX_SIZE);
	}
}

static void
test_which_bytes_an_update_touches(void **state)
{
	RowUpdate in_place = single_update(4, "010203", "010903");
	uint8_t before;
	uint8_t after;

	assert_true(update_touches(in_place, 5, 5));
	assert_false(update_touches(in_place, 0, 4));
	assert_false(update_touches(in_place, 6, 100));
	assert_false(update_touches(update_of(growing_update()), 5, 12));
	assert_true(update_touches(update_of(growing_update()), 17, 17));

	assert_true(update_byte(in_place, 5, &before, &after));
	assert_true(before == 2 && after == 9);
	assert_false(update_byte(in_place, 3, &before, &after));
	assert_false(update_byte(in_place, 7, &before, &after));
	assert_false(update_byte(update_of(growing_update()), 17, &before, &after));
}

static void
test_short_records_are_refused(void **state)
{
	Bytes whole = bytes_of(growing_update());
	Bytes empty[2] = {0};
	Blob lacking[] = {build_record(LOP_MODIFY_ROW, 62, empty, 1),
					  build_record(LOP_MODIFY_ROW, RECORD_HEADER_SIZE, empty, 2), growing_update()};
	LogRecord record;
	RowUpdate update;

	for (size_t length = RECORD_HEADER_SIZE; length < whole.length; length++)
	{
		record = record_of(first_bytes(whole, length));
		assert_false(update_open(&record, &update, &fault));
	}
	lacking[2].data[62]--;
	for (size_t i = 0; i < COUNT_OF(lacking); i++)
	{
		record = record_of(bytes_of(lacking[i]));
		assert_false(update_open(&record, &update, &fault));
		assert_fault_says(&fault, FAULT_LOG_DAMAGED, "00000024:00000187:0003");
	}
}

static void
test_any_damaged_byte_is_bounded(void **state)
{
	Blob bytes = growing_update();
	Bytes old_row = bytes_of_hex(ROW);

	for (size_t trial = 0; trial < 256 * bytes.length; trial++)
	{
		LogRecord record = record_of(bytes_of(bytes));
		RowUpdate update;
		uint8_t byte;

		bytes.data[trial / 256] ^= (uint8_t) trial;
		if (update_open(&record, &update, &fault))
		{
			(void) update_touches(update, 0, ROW_MAX_SIZE);
			(void) update_byte(update, 14, &byte, &byte);
			if (update_apply(update, old_row, NULL, new_row, NULL, &new_length))
				assert_in_range(new_length, ROW_HEADER_SIZE, old_row.length + bytes.length);
		}
		bytes.data[trial / 256] ^= (uint8_t) trial;
	}
}

static Bytes
random_bytes(size_t length)
{
	uint8_t *data = fixture_allocate(length);

	for (size_t i = 0; i < length; i++)
		data[i] = (uint8_t) seeded_random();
	return (Bytes){data, length};
}

static Bytes
extend(Blob *row, Bytes more)
{
	memcpy(row->data + row->length, more.data, more.length);
	row->length += more.length;
	return more;
}

static void
assert_turns(const Splice *splices, size_t count, Blob from, Blob to)
{
	Blob record =
		build_update(count == 1 ? LOP_MODIFY_ROW : LOP_MODIFY_COLUMNS, splices, count, (Bytes){0});

	assert_true(update_apply(update_of(record), bytes_of(from), NULL, new_row, NULL, &new_length));
	assert_same_bytes((Bytes){new_row, new_length}, bytes_of(to));
}

static void
test_random_splices_apply_and_undo(void **state)
{
	for (int trial = 0; trial < 2000; trial++)
	{
		Blob old = {fixture_allocate(512), 0};
		Blob new = {fixture_allocate(512), 0};
		Splice forward[6];
		Splice back[COUNT_OF(forward)];
		size_t count = 1 + random_below(COUNT_OF(forward));

		extend(&new, extend(&old, bytes_of_hex("30 00 0800")));
		for (size_t i = 0; i < count; i++)
		{
			Bytes before = random_bytes(random_below(30));
			Bytes after = random_bytes(random_below(30));

			forward[i] = (Splice){old.length, new.length, before.length, before, after};
			back[i] = (Splice){new.length, old.length, after.length, after, before};
			extend(&old, before);
			extend(&new, after);
			extend(&new, extend(&old, random_bytes(random_below(30))));
		}
		assert_turns(forward, count, old, new);
		assert_turns(back, count, new, old);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_one_splice),
		cmocka_unit_test(test_several_splices_that_move_bytes),
		cmocka_unit_test(test_update_of_another_row_is_refused),
		cmocka_unit_test(test_compensation_has_no_old_bytes),
		cmocka_unit_test(test_version_tag_is_not_compared),
		cmocka_unit_test(test_unknown_bytes_are_not_compared_and_move_along),
		cmocka_unit_test(test_fragment_gets_its_length),
		cmocka_unit_test(test_row_cannot_outgrow_a_page),
		cmocka_unit_test(test_which_bytes_an_update_touches),
		cmocka_unit_test(test_random_splices_apply_and_undo),
		cmocka_unit_test(test_short_records_are_refused),
		cmocka_unit_test(test_any_damaged_byte_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, fixtures_release);
}
