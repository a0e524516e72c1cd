/* Real recordings, against the values that the original reader gives for them. The two smallest are
 * here; YPROF_RECORDINGS names a folder with the others. */
#include <unistd.h>

#include "support/stored.h"
#include "test_file.h"

#define HERE SOURCE_DIR "/tests/heapprof/recordings"
#define MS 1000000

static const char *larger_recordings(void)
{
    const char *folder = getenv("YPROF_RECORDINGS");
    if (!folder)
        cr_skip_test("YPROF_RECORDINGS names no folder with the larger heap-prof files");
    return folder;
}

static json_t *expected;

static int64_t field(const char *name)
{
    return json_int_at(expected, name);
}

typedef struct sums {
    int64_t allocations, frees, gcs, resizes, checkpoints;
    int64_t last_event_time_ms, max_event_time_ms, time_reversals, last_heap_size;
    int64_t sum_allocation_pos, sum_freed_pos, sum_freed_time_ms;
} sums;

static sums *seen(void *state, heapprof_record record)
{
    sums *self = state;
    self->time_reversals += record.time < self->last_event_time_ms;
    self->last_event_time_ms = record.time;
    self->max_event_time_ms = YPROF_MAX(self->max_event_time_ms, record.time);
    return self;
}

/* The original gives the offset after the record. */
static void allocation(void *state, heapprof_record record, uint32_t context)
{
    (void)context;
    sums *self = seen(state, record);
    self->allocations++;
    self->sum_allocation_pos += (int64_t)record.offset + 8;
}

static void collection(void *self, heapprof_record record)
{
    seen(self, record)->gcs++;
}

static void freed(void *state, heapprof_record allocated_at, uint32_t context)
{
    (void)context;
    sums *self = state;
    self->frees++;
    self->sum_freed_pos += (int64_t)allocated_at.offset;
    self->sum_freed_time_ms += allocated_at.time;
}

static void resize(void *state, heapprof_record record, uint64_t heap_size)
{
    sums *self = seen(state, record);
    self->resizes++;
    self->last_heap_size = (int64_t)heap_size;
}

static void checkpoint(void *self, heapprof_record record, const heapprof_checkpoint *live)
{
    (void)live;
    seen(self, record)->checkpoints++;
}

static void check_reader(void)
{
    sums found = {0};
    const heapprof_visitor visitor = {&found, allocation, collection, freed,
                                      NULL,   resize,     checkpoint};
    read_whole(&visitor);
    heapprof_file file;
    yprof_error error;
    cr_assert(heapprof_open(&file, "t.heapprof", &error), "%s", error.text);
    assert_int(lseek(file.fd, 0, SEEK_END), field("file_bytes"));
    assert_int(file.types.count, field("types"));
    assert_int(file.methods.count, field("methods"));
    assert_int(file.backtraces.count, field("backtraces"));
    assert_int(file.contexts.count, field("contexts"));
    heapprof_close(&file);

    static const char *const names[] = {"allocations",
                                        "frees",
                                        "gcs",
                                        "resizes",
                                        "checkpoints",
                                        "last_event_time_ms",
                                        "max_event_time_ms",
                                        "time_reversals",
                                        "last_heap_size",
                                        "sum_allocation_pos",
                                        "sum_freed_pos",
                                        "sum_freed_time_ms"};
    int64_t values[YPROF_COUNT(names)];
    memcpy(values, &found, sizeof values);
    for (size_t i = 0; i < YPROF_COUNT(names); i++)
        cr_assert(values[i] == field(names[i]), "%s is %lld", names[i], (long long)values[i]);
}

/* `rows` is ranked by `bytes`. Ties may come in another order, so rows are matched by type. */
static void check_types(json_t *wanted, json_t *rows, const char *bytes, const char *objects)
{
    json_t *types = shell_json("yprof query t.yprof trace.types --format json");
    size_t rank = 0;
    json_t *type = NULL;
    json_array_foreach (wanted, rank, type) {
        assert_int(json_int_at(json_array_get(rows, rank), bytes), json_int_at(type, "bytes"));
        const char *name =
            json_text_at(json_array_get(types, json_int_at(type, "type_index")), "type");
        cr_assert_str_eq(name, json_text_at(type, "name"));
        size_t at = 0;
        while (strcmp(json_text_at(json_array_get(rows, at), "type"), name) != 0)
            at++;
        assert_int(json_int_at(json_array_get(rows, at), bytes), json_int_at(type, "bytes"));
        if (json_object_get(type, "objects"))
            assert_int(json_int_at(json_array_get(rows, at), objects),
                       json_int_at(type, "objects"));
    }
}

static json_t *types_report(const char *option)
{
    return shell_json(
        "yprof report types t.yprof --format json --set top=50 --set trees=0 --set %s", option);
}

static void check_moment(json_t *moment)
{
    char option[40];
    snprintf(option, sizeof option, "at=%lldms", (long long)json_int_at(moment, "time_ms"));
    json_t *report = types_report(option);
    assert_int(json_int_at(report, "values.live_bytes"), json_int_at(moment, "live_bytes"));
    assert_int(json_int_at(report, "values.live_objects"), json_int_at(moment, "live_objects"));
    check_types(json_at(moment, "top_types_by_live_bytes"), json_at(report, "tables.types"), "live",
                "live_objects");
}

static void check_import(void)
{
    shell_ok("yprof import -q -o t.yprof t.heapprof");
    json_t *summary = stored_report("summary");
    cr_assert(json_is_true(json_at(summary, "values.complete")));
    assert_int(json_int_at(summary, "values.allocations"), field("allocations"));
    assert_int(json_int_at(summary, "values.frees"), field("frees"));
    assert_int(json_int_at(summary, "values.allocated_bytes"), field("total_allocated_bytes"));
    assert_int(json_int_at(summary, "values.peak_bytes"), field("peak_live_bytes"));
    assert_int(json_int_at(summary, "values.peak_time_ns"), field("peak_time_ms") * MS);
    assert_contains(json_text_at(summary, "text.0"), "live at exit");

    json_t *end = types_report("at=end");
    assert_int(json_int_at(end, "values.live_bytes"), field("final_live_bytes"));
    assert_int(json_int_at(end, "values.live_objects"), field("final_live_objects"));
    check_types(json_at(expected, "top_types_by_allocated_bytes"),
                json_at(types_report("by=allocated"), "tables.types"), "allocated", "objects");
    json_t *maxima = json_at(expected, "top_types_by_type_max");
    check_types(maxima, json_at(types_report("by=peak"), "tables.types"), "peak", NULL);
    check_types(maxima,
                shell_json("yprof query t.yprof 'trace.types:top(50, \"peak\")' --format json"),
                "peak", NULL);

    json_t *gc = stored_report("gc");
    assert_int(json_int_at(gc, "values.collections"), field("gcs"));
    assert_int(json_int_at(gc, "values.freed_objects"), field("frees"));
    assert_int(json_int_at(gc, "values.freed_bytes"),
               field("total_allocated_bytes") - field("final_live_bytes"));
    assert_int(json_int_at(gc, "values.heap_size_bytes"), field("last_heap_size"));
    assert_int(stored_int("trace.survivals:where{freed = false}:sum \"objects\""),
               field("final_live_objects"));
    assert_int(stored_int("trace.survivals:sum \"objects\""), field("allocations"));
    assert_int(json_array_size(json_at(gc, "tables.gcs")), YPROF_MIN(field("gcs"), 30));
    assert_int(stored_int("trace.counters:count()"), field("resizes"));
    assert_int(stored_int("trace.checkpoints:count()"), field("checkpoints"));
    assert_int(stored_int("trace.contexts:count()"), field("contexts"));
}

/* What is live at five moments of a window, by type and stack, and its collections. */
static const char *window_figures(const char *store, long long from, long long to)
{
    return shell_ok("yprof query %s 'local from, to, all = yp.ms(%lld), yp.ms(%lld), {} "
                    "for step = 0, 4 do "
                    "  for row in trace.allocs:live_at(from + (to - from) * step // "
                    "4):group(\"type\", \"site\"):each() do "
                    "    all[#all + 1] = table.concat({step, row.type or \"\", row.site, "
                    "row.count, row.bytes}, \" \") "
                    "  end end "
                    "for gc in trace.gcs:where{time = {min = from, max = to}}:each() do "
                    "  all[#all + 1] = table.concat({gc.index, gc.freed_objects, gc.heap_size or "
                    "0, gc.after}, \" \") end "
                    "return all' --format csv",
                    store, from, to);
}

static void check_window(long long from, long long to)
{
    shell_ok("yprof import -q --force -o w.yprof --from %lldms --to %lldms t.heapprof", from, to);
    cr_assert(strcmp(window_figures("w.yprof", from, to), window_figures("t.yprof", from, to)) == 0,
              "the window from %lld to %lld ms differs", from, to);
    assert_int(shell_int("yprof query w.yprof 'trace.allocs:where{carried = false}:count()'"),
               shell_int("yprof query t.yprof 'trace.allocs:where{time = {min = \"%lldms\", max = "
                         "\"%lldms\"}}:count()'",
                         from, to));
}

static void check_recording(const char *folder, const char *name)
{
    shell_ok("cd '%s' && if [ -e %s.heapprof ]; then cat %s.heapprof; else zstd -dc "
             "%s.heapprof.zst; fi >'%s/t.heapprof'",
             folder, name, name, name, scratch());
    expected = shell_json("cat '%s/%s.expected.json'", folder, name);
    check_reader();
    check_import();
    check_window(field("at.0.time_ms"), field("at.1.time_ms"));
    check_window(field("at.2.time_ms"), field("max_event_time_ms"));
    for (int window = 0; window < 2; window++) {
        size_t i = 0;
        json_t *moment = NULL;
        json_array_foreach (json_at(expected, "at"), i, moment) {
            const long long time = json_int_at(moment, "time_ms");
            if (window)
                shell_ok("yprof import -q --force -o t.yprof --from %lldms --to %lldms t.heapprof",
                         time, time);
            check_moment(moment);
        }
    }
}

Test(recordings, no_gc)
{
    check_recording(HERE, "no-gc");
}

Test(recordings, small)
{
    check_recording(HERE, "small");
    shell_ok("yprof import -q --force -o t.yprof t.heapprof");
    assert_int(stored_int("#trace.contexts:at(35).stack"), 5);
    assert_contains(shell_ok("yprof query t.yprof 'trace.contexts:at(35).site'"), "L7");
    json_t *report = stored_report("types --set type=String --set trees=1");
    assert_contains(json_text_at(report, "tables.types.0.type"), "String");
    int64_t in_tree = 0;
    size_t i = 0;
    json_t *node = NULL;
    json_array_foreach (json_at(report, "tables.tree_1"), i, node)
        in_tree += json_int_at(node, "self");
    assert_int(in_tree, json_int_at(report, "tables.types.0.live"));
    assert_int(shell("yprof report types t.yprof --set at=1h").status, 2);
    require_plugin("html");
    assert_contains(shell_ok("yprof report types t.yprof --format html"), "tree_10");
    assert_contains(shell_ok("yprof report gc t.yprof --format html"), "Live bytes by type");
}

Test(recordings, threads)
{
    check_recording(larger_recordings(), "threads");
}

Test(recordings, compiler)
{
    check_recording(larger_recordings(), "compiler");
}

Test(recordings, large)
{
    const char *folder = larger_recordings();
    require_command("zstd");
    check_recording(folder, "large");
}

Test(recordings, killed)
{
    shell_ok("cp '%s/killed.heapprof' t.heapprof && yprof import -q -o t.yprof t.heapprof",
             larger_recordings());
    json_t *summary = stored_report("summary");
    assert_int(json_int_at(summary, "values.allocations"), 206378);
    assert_int(json_int_at(summary, "values.frees"), 22109);
    cr_assert(json_is_false(json_at(summary, "values.complete")));
    cr_assert(json_is_null(json_at(summary, "values.allocated_bytes")));
    cr_assert(json_is_null(json_at(summary, "values.peak_bytes")));
    assert_int(stored_int("trace.allocs:live_at(\"689ms\"):count()"), 184269);
    assert_int(stored_int("trace.allocs:max \"time\""), 689 * MS);
    assert_int(stored_int("trace.contexts:count()"), 1607);
    assert_int(stored_int("trace.counters:count()"), 16);
    assert_rows("trace.checkpoints", "1,452000000,100995,6166369,1048576,24\n");
    json_t *gc = stored_report("gc");
    assert_int(json_int_at(gc, "values.collections"), 11);
    assert_int(json_int_at(gc, "values.heap_size_bytes"), 13713408);
    cr_assert(json_is_null(json_at(gc, "values.freed_bytes")));
    assert_contains(shell_ok("yprof report types t.yprof"), "after 452 ms, 5.88 MiB were live");
    check_window(480, 640);
}
