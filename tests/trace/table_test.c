#include "trace/codec.h"
#include "trace/fixture.h"
#include "trace/format.h"

static const yprof_column first_columns[] = {{"time", YPROF_INT, YPROF_UNIT_TIME},
                                             {"name", YPROF_STRING}};

Test(table, a_column_declared_later_is_nil_in_earlier_rows)
{
    static yprof_cell cells[CHUNK_ROWS];
    const yprof_column later_columns[] = {{"extra", YPROF_INT}, first_columns[0]};
    fixture test = fixture_open();
    yprof_table *first = recorder_table(test.recorder, "events", first_columns, 2, &test.error);
    const yprof_cell name = names_intern(recorder_names(test.recorder), "naïve");
    for (yprof_cell row = 0; row <= CHUNK_ROWS; row++)
        table_append(first, (yprof_cell[]){row, name}, 1);
    table_append(recorder_table(test.recorder, "events", later_columns, 2, &test.error),
                 (yprof_cell[]){7, 99}, 1);
    fixture_read(&test, true);

    const stored_table *table = trace_table(test.trace, "events");
    assert_int(table->rows, CHUNK_ROWS + 2);
    cr_assert(table_read(table, 0, 2, cells, &test.error) && cells[5] == YPROF_NIL);
    cr_assert(table_read(table, 1, 2, cells, &test.error) && cells[0] == YPROF_NIL &&
              cells[1] == 7);
    cr_assert(table_read(table, 1, 0, cells, &test.error) && cells[0] == CHUNK_ROWS &&
              cells[1] == 99);
    cr_assert(table_read(table, 1, 1, cells, &test.error) && cells[1] == YPROF_NIL);
    cr_assert_str_eq(names_text(test.trace->names, cells[0]), "naïve");
    fixture_close(&test);
}

Test(table, a_column_keeps_its_type)
{
    fixture test = fixture_open();
    cr_assert(recorder_table(test.recorder, "events", first_columns, 2, &test.error));
    cr_assert(!recorder_table(test.recorder, "events", &(yprof_column){"name"}, 1, &test.error));
    assert_contains(test.error.text, "table \"events\": column \"name\" already has another type");
    fixture_close(&test);
}

Test(table, names_given_after_a_commit_replace_addresses)
{
    fixture test = fixture_open();
    yprof_names *names = recorder_names(test.recorder);
    const uint32_t place = names_add_location(names, "/lib/libx.so", 0x42);
    yprof_frame frames[2];
    fixture_read(&test, false);
    assert_int(names_frames(test.trace->names, place, frames, 2), 1);
    cr_assert_str_eq(frames[0].function, "libx.so+0x42");

    names_describe(names, place, (yprof_frame[]){{"strdup", "a.c", .line = 3}, {"outer"}}, 2);
    fixture_read(&test, true);
    assert_int(names_frames(test.trace->names, place, frames, 2), 2);
    cr_assert(frames[0].inlined && frames[0].wrapper && frames[0].line == 3 && !frames[1].wrapper);
    cr_assert_str_eq(frames[1].function, "outer");
    fixture_close(&test);
}

Test(table, a_newer_format_is_refused_with_both_versions)
{
    fixture test = fixture_open();
    cr_assert(recorder_finish(test.recorder, 0, &test.error));
    codec *coder = codec_new();
    const yprof_chunk version = codec_encode_version(coder, FORMAT_VERSION + 1);
    cr_assert(test.memory.calls->put(test.memory.self, &version, &test.error));
    cr_assert(!trace_open(test.memory, &test.error));
    assert_contains(test.error.text, "format version 4, and this yprof reads up to 3");
    codec_free(coder);
    fixture_close(&test);
}
