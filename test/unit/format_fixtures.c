/*
 * format_fixtures.c
 *		Builders of log records, log blocks, pages and files, which share no code with the readers.
 */
#include "format_fixtures.h"

#define SECTOR 512
#define FIRST_RECORD 48
#define PADDING 0xEE

Blob
blob_of(Bytes bytes)
{
	return (Blob){memcpy(fixture_allocate(bytes.length), bytes.data, bytes.length), bytes.length};
}

void
put_hex(uint8_t *at, const char *hex)
{
	Bytes bytes = bytes_of_hex(hex);

	memcpy(at, bytes.data, bytes.length);
}

size_t
random_below(size_t limit)
{
	return (size_t) (seeded_random() >> 8) % limit;
}

void
assert_lsn(Lsn actual, uint32_t vlf, uint32_t block, uint16_t slot)
{
	assert_int_equal(actual.vlf, vlf);
	assert_int_equal(actual.block, block);
	assert_int_equal(actual.slot, slot);
}

void
assert_stored(SourceValue actual, const char *hex)
{
	assert_int_equal(actual.form, VALUE_STORED);
	assert_same_bytes(actual.bytes, bytes_of_hex(hex));
}

Blob
build_record(uint8_t operation, size_t fixed, const Bytes *elements, size_t count)
{
	static uint8_t data[UINT16_MAX];
	size_t at = fixed + 2 + 2 * count;

	memset(data, 0, fixed);
	put_u16(data + 2, (uint16_t) fixed);
	data[22] = operation;
	data[23] = LCX_CLUSTERED;
	put_u16(data + fixed, (uint16_t) count);
	for (size_t i = 0; i < count; i++)
	{
		put_u16(data + fixed + 2 + 2 * i, (uint16_t) elements[i].length);
		if (elements[i].length == 0)
			continue;
		while (at % 4 != 0)
			data[at++] = PADDING;
		memcpy(data + at, elements[i].data, elements[i].length);
		at += elements[i].length;
	}
	return blob_of((Bytes){data, at});
}

LogRecord
record_of(Bytes bytes)
{
	LogRecord record;

	log_record_open((Lsn){0x24, 0x187, 3}, bytes, &record);
	return record;
}

Blob
build_update(uint8_t operation, const Splice *splices, size_t count, Bytes key)
{
	Bytes *elements = fixture_allocate((6 + 2 * count) * sizeof(Bytes));
	uint8_t *offsets = fixture_allocate(4 * count);
	uint8_t *lengths = fixture_allocate(2 * count);
	Blob record;

	elements[2] = key;
	if (operation == LOP_MODIFY_ROW)
	{
		elements[0] = splices->old_bytes;
		elements[1] = splices->new_bytes;
		record = build_record(operation, 62, elements, 6);
		put_u16(record.data + 56, (uint16_t) splices->old_offset);
		put_u16(record.data + 58, (uint16_t) splices->old_length);
		return record;
	}
	for (size_t i = 0; i < count; i++)
	{
		put_u16(offsets + 4 * i, (uint16_t) splices[i].old_offset);
		put_u16(offsets + 4 * i + 2, (uint16_t) splices[i].new_offset);
		put_u16(lengths + 2 * i, (uint16_t) splices[i].old_length);
		elements[4 + 2 * i] = splices[i].old_bytes;
		elements[5 + 2 * i] = splices[i].new_bytes;
	}
	elements[0] = (Bytes){offsets, 4 * count};
	elements[1] = (Bytes){lengths, 2 * count};
	return build_record(operation, 62, elements, 4 + 2 * count);
}

RowUpdate
update_of(Blob record)
{
	LogRecord opened = record_of(bytes_of(record));
	RowUpdate update;
	Fault fault;

	assert_true(update_open(&opened, &update, &fault));
	return update;
}

Splice
splice_of(size_t old_offset, size_t new_offset, const char *old_hex, const char *new_hex)
{
	Bytes old_bytes = bytes_of_hex(old_hex);

	return (Splice){old_offset, new_offset, old_bytes.length, old_bytes, bytes_of_hex(new_hex)};
}

RowUpdate
single_update(size_t offset, const char *old_hex, const char *new_hex)
{
	Splice splice = splice_of(offset, offset, old_hex, new_hex);

	return update_of(build_update(LOP_MODIFY_ROW, &splice, 1, (Bytes){0}));
}

static void
set_checksum(uint8_t *data, size_t length, size_t at)
{
	uint32_t sum = 0;

	put_u32(data + at, 0);
	for (size_t word = 0; word < length; word += 4)
	{
		if (word % SECTOR == 0)
			sum = sum << 1 | sum >> 31;
		sum ^= get_u32(data + word);
	}
	put_u32(data + at, sum);
}

Blob
build_block(Lsn lsn, size_t sectors, const Bytes *records, size_t count)
{
	Blob block = {fixture_allocate(sectors * SECTOR), sectors * SECTOR};
	size_t used = FIRST_RECORD + 2 * count;
	size_t at = FIRST_RECORD;

	for (size_t i = 0; i < count; i++)
		used += records[i].length;
	assert_true(used + sectors <= block.length);
	for (size_t i = 0; i < count; at += records[i++].length)
	{
		memcpy(block.data + at, records[i].data, records[i].length);
		put_u16(block.data + used - 2 * (i + 1), (uint16_t) at);
	}
	block.data[0] = 5;
	put_u16(block.data + 2, (uint16_t) count);
	put_u16(block.data + 4, (uint16_t) used);
	put_u16(block.data + 6, (uint16_t) block.length);
	put_u16(block.data + 8, 3);
	put_u32(block.data + 12, lsn.vlf);
	put_u32(block.data + 16, lsn.block);
	put_u16(block.data + 20, 1);
	return block;
}

Blob
seal_block(Blob block, uint8_t parity)
{
	for (size_t at = 0; at < block.length; at += SECTOR)
	{
		block.data[block.length - 1 - at / SECTOR] = block.data[at];
		block.data[at] = parity;
	}
	block.data[0] |= 0x10;
	block.data[block.length - SECTOR] |= 0x08;
	if (block.data[8] & 2)
		set_checksum(block.data, block.length, 24);
	return block;
}

void
build_page(uint8_t *page, uint32_t number, PageType type, const Bytes *rows, size_t count)
{
	size_t at = 96;

	memset(page, 0, SOURCE_PAGE_SIZE);
	page[0] = 1;
	page[1] = (uint8_t) type;
	put_u16(page + 22, (uint16_t) count);
	put_u32(page + 32, number);
	put_u16(page + 36, 1);
	for (size_t i = 0; i < count; at += rows[i++].length)
	{
		if (rows[i].length == 0)
			continue;
		memcpy(page + at, rows[i].data, rows[i].length);
		put_u16(page + SOURCE_PAGE_SIZE - 2 * (i + 1), (uint16_t) at);
	}
}

void
add_page_checksum(uint8_t *page)
{
	page[5] |= 0x02;
	set_checksum(page, SOURCE_PAGE_SIZE, 60);
}

static bool
read_memory(ByteSource *source, uint64_t offset, size_t length, uint8_t *into, size_t *got,
			Fault *fault)
{
	const MemoryFile *file = (const MemoryFile *) source;

	if (file->is_failing)
		return FAIL(fault, FAULT_FILE_UNREADABLE, "the disk is gone");
	if (offset > file->length)
		offset = file->length;
	*got = length < file->length - offset ? length : (size_t) (file->length - offset);
	memcpy(into, file->data + offset, *got);
	return true;
}

static bool
size_of_memory(ByteSource *source, uint64_t *size, Fault *fault)
{
	*size = ((const MemoryFile *) source)->length;
	return true;
}

MemoryFile *
build_file(uint16_t file_id, uint32_t pages)
{
	MemoryFile *file = fixture_allocate(sizeof(MemoryFile));

	file->source = (ByteSource){.name = "memory", .read = read_memory, .size = size_of_memory};
	file->length = (size_t) pages * SOURCE_PAGE_SIZE;
	file->data = fixture_allocate(2 * file->length);
	write_file_header(file, file_id, 0xB1);
	return file;
}

void
write_file_header(MemoryFile *file, uint16_t file_id, uint8_t binding)
{
	uint8_t row[41];

	/* Five variable columns: the binding, nothing, the file id, nothing, the size. */
	put_hex(row, "30 00 04 00 05 00 00 05 00 23 00 23 00 25 00 25 00 29 00");
	memset(row + 19, binding, 16);
	put_u16(row + 35, file_id);
	put_u32(row + 37, (uint32_t) (file->length / SOURCE_PAGE_SIZE));
	build_page(file->data, 0, PAGE_FILE_HEADER, &(Bytes){row, sizeof(row)}, 1);
	put_u16(file->data + 36, file_id);
	add_page_checksum(file->data);
}
