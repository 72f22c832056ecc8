/*
 * test_log_record.c
 *		The fields of log records, and their elements.
 */
#include "format_fixtures.h"

static Fault fault;

static LogRecord
record_with(uint8_t operation, size_t fixed, size_t at, const char *hex)
{
	Blob bytes = build_record(operation, fixed, NULL, 0);
	LogRecord record;

	put_hex(bytes.data + at, hex);
	record = record_of(bytes_of(bytes));
	assert_true(record_check(&record, &fault));
	return record;
}

static void
test_fixed_part_of_a_real_update(void **state)
{
	LogRecord record = record_with(0, 62, 0,
								   "0000 3e00 24000000 87010000 0100 0200 b40300000000 06 02"
								   "f4000000 0100 0100 78000000 24000000 87010000 0200 0001"
								   "0000280000000001");

	assert_int_equal(record.operation, LOP_MODIFY_COLUMNS);
	assert_int_equal(record.transaction, 0x3b4);
	assert_int_equal(record.flags, 2);
	assert_true(record_changes_row(&record) && record_is_on_data_row(&record));
	assert_false(record_is_on_lob(&record));
	assert_lsn(record_previous_lsn(&record), 0x24, 0x187, 1);
	assert_true(same_row_id(record_row_id(&record), (RowId){{244, 1}, 1}));
	assert_int_equal(record_allocation_unit(&record), 0x0100000000780000);
	assert_int_equal(record_partition(&record), 0x0100000000280000);
	assert_string_equal(log_operation_name(record.operation), "LOP_MODIFY_COLUMNS");
	assert_null(log_operation_name(255));
	assert_null(log_context_name(255));
}

static void
test_records_about_a_partition(void **state)
{
	LogRecord ddl = record_with(LOP_HOBT_DDL, 36, 24, "28000000 0001 eeee 02000000");
	LogRecord bulk =
		record_with(LOP_HOBT_DELTA, 64, 24, "0000280000000001 02000000 eeeeeeee 0500000001000000");
	LogRecord other = record_with(LOP_HOBT_DELTA, 64, 32, "01000000 eeeeeeee 05");

	assert_int_equal(record_partition(&ddl), 0x0100000000280000);
	assert_int_equal(record_partition(&bulk), 0x0100000000280000);
	assert_int_equal(record_bulk_rows(&bulk), 0x100000005);
	assert_int_equal(record_bulk_rows(&other), 0);
}

static void
test_transaction_records(void **state)
{
	LogRecord ordinary = record_with(LOP_BEGIN_XACT, 76, 32, "01000000");
	LogRecord split = record_with(LOP_BEGIN_XACT, 64, 32, "03000000");
	LogRecord commit = record_with(LOP_COMMIT_XACT, 80, 24, "49934a01 b5a80000");

	assert_false(record_begins_system_transaction(&ordinary));
	assert_true(record_begins_system_transaction(&split));

	/* 2018-04-01 20:03:35.283 */
	assert_int_equal(record_commit_time(&commit),
					 (((INT64_C(43189) * 24 + 20) * 60 + 3) * 60 + 35) * 1000 + 283);
}

static void
test_bulk_pages_have_an_image_or_their_own_context(void **state)
{
	Bytes image[] = {bytes_of_text("front"), bytes_of_text("slots")};
	LogRecord imaged = record_of(bytes_of(build_record(LOP_FORMAT_PAGE, 80, image, 2)));
	LogRecord unlogged = record_with(LOP_FORMAT_PAGE, 80, 23, "1d");
	LogRecord ordinary = record_with(LOP_FORMAT_PAGE, 80, 23, "02");
	LogRecord bare = record_of(first_bytes(ordinary.bytes, 80));

	assert_true(record_formats_bulk_page(&imaged));
	assert_true(record_formats_bulk_page(&unlogged));
	assert_false(record_formats_bulk_page(&ordinary));
	assert_false(record_formats_bulk_page(&bare));
}

/* The sanitizer judges these reads. */
static void
read_fields(const LogRecord *record)
{
	if (record_changes_row(record) || record->operation == LOP_FORMAT_PAGE)
	{
		(void) record_row_id(record);
		(void) record_allocation_unit(record);
	}
	if (record->operation == LOP_FORMAT_PAGE)
		(void) record_formats_bulk_page(record);
	else if (record->operation == LOP_BEGIN_XACT)
		(void) record_begins_system_transaction(record);
	else if (record->operation == LOP_COMMIT_XACT)
		(void) record_commit_time(record);
	else
		(void) record_partition(record);
	if (record->operation == LOP_HOBT_DELTA)
		assert_int_equal(record_bulk_rows(record), 0);
}

static void
test_a_checked_record_holds_its_fields(void **state)
{
	const uint8_t operations[] = {
		LOP_FORMAT_PAGE, LOP_INSERT_ROWS, LOP_DELETE_ROWS, LOP_MODIFY_ROW, LOP_MODIFY_COLUMNS,
		LOP_BEGIN_XACT,	 LOP_COMMIT_XACT, LOP_HOBT_DDL,	   LOP_HOBT_DELTA, LOP_BULK_EXT_ALLOCATION};

	for (size_t i = 0; i < COUNT_OF(operations); i++)
	{
		for (size_t fixed = RECORD_HEADER_SIZE; fixed <= 64; fixed++)
		{
			Blob whole = build_record(operations[i], fixed, NULL, 0);
			LogRecord record;

			if (fixed > 32)
				whole.data[32] = 2;
			record = record_of(first_bytes(bytes_of(whole), fixed));
			if (record_check(&record, &fault))
				read_fields(&record);
			else
				assert_fault_says(&fault, FAULT_LOG_DAMAGED, "shorter than its own fields");
			put_u16(whole.data + 2, (uint16_t) (whole.length + 1));
			record = record_of(bytes_of(whole));
			assert_false(record_check(&record, &fault));
		}
	}
}

static void
test_elements_skip_padding_and_refuse_every_truncation(void **state)
{
	Bytes elements[] = {bytes_of_text("a row"), bytes_of_text(""),	bytes_of_text("xy"),
						bytes_of_text("lock"),	bytes_of_text("z"), bytes_of_text("")};
	Bytes whole = bytes_of(build_record(LOP_INSERT_ROWS, 62, elements, COUNT_OF(elements)));
	LogRecord record = record_of(whole);
	ElementReader reader;
	Bytes row;

	assert_true(record_row(&record, &row, &fault));
	assert_same_bytes(row, elements[0]);
	assert_true(elements_open(&record, &reader, &fault));
	for (size_t i = 0; i < COUNT_OF(elements); i++)
		assert_same_bytes(elements_next(&reader), elements[i]);
	assert_int_equal(elements_next(&reader).length, 0);

	for (size_t length = RECORD_HEADER_SIZE; length < whole.length; length++)
	{
		record = record_of(first_bytes(whole, length));
		assert_false(record_row(&record, &row, &fault));
		assert_fault_says(&fault, FAULT_LOG_DAMAGED, "00000024:00000187:0003");
	}
}

static void
test_any_count_or_length_of_elements_is_bounded(void **state)
{
	Bytes elements[] = {bytes_of_text("first"), bytes_of_text("second")};
	const size_t fields[] = {2, 62, 64, 66};

	for (size_t i = 0; i < COUNT_OF(fields); i++)
	{
		Blob bytes = build_record(LOP_INSERT_ROWS, 62, elements, COUNT_OF(elements));
		LogRecord record = record_of(bytes_of(bytes));
		ElementReader reader;

		for (size_t value = 0; value <= UINT16_MAX; value++)
		{
			put_u16(bytes.data + fields[i], (uint16_t) value);
			if (!elements_open(&record, &reader, &fault))
				continue;
			while (reader.left > 0)
			{
				Bytes element = elements_next(&reader);

				assert_true(element.data + element.length <= bytes.data + bytes.length);
			}
		}
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_fixed_part_of_a_real_update),
		cmocka_unit_test(test_records_about_a_partition),
		cmocka_unit_test(test_transaction_records),
		cmocka_unit_test(test_bulk_pages_have_an_image_or_their_own_context),
		cmocka_unit_test(test_a_checked_record_holds_its_fields),
		cmocka_unit_test(test_elements_skip_padding_and_refuse_every_truncation),
		cmocka_unit_test(test_any_count_or_length_of_elements_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, fixtures_release);
}
