/*
 * bad_text.c
 *		Text in which a character that PostgreSQL cannot hold was replaced.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "apply/bad_text.h"
#include "format/text.h"
#include "state/events.h"

/* One table full of such text must not push every other event out. */
#define MOST_RECORDED 100
#define RECORDING_PERIOD_MS (SECS_PER_HOUR * 1000)

static void
record(Target *target, int column)
{
	TrackedTable *table = target->table;
	TableSettings *settings = &table->settings;
	TimestampTz now = GetCurrentTimestamp();

	if (settings->replacements_since == 0 ||
		TimestampDifferenceExceeds(settings->replacements_since, now, RECORDING_PERIOD_MS))
	{
		settings->replacements_since = now;
		settings->replacements_recorded = 0;
	}
	if (settings->replacements_recorded == MOST_RECORDED)
		return;
	event_record(
		table->pipeline_id, &table->def, "replaced-value",
		psprintf("column \"%s\" of %s has U+FFFD for what PostgreSQL cannot hold%s",
				 table->def.columns[column].name,
				 target->key_count > 0
					 ? psprintf("the row with key %s", target_describe_key(target, &target->row))
					 : "a row",
				 ++settings->replacements_recorded == MOST_RECORDED
					 ? "; others in this hour may go unrecorded"
					 : ""));
}

void
bad_text_record(Target *target)
{
	for (int i = 0; i < target->table->def.column_count; i++)
	{
		if (converter_take_replacement(target->converters[i]))
			record(target, i);
	}
}

bool
bad_text_may_be_in(Datum varlena)
{
	struct varlena *plain = PG_DETOAST_DATUM_PACKED(varlena);

	return memmem(VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain), REPLACEMENT_CHARACTER,
				  strlen(REPLACEMENT_CHARACTER)) != NULL;
}
