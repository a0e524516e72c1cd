/* The tables `resident_causes` and `resident_sites`. Their figures are no amounts, since a sum over
 * several snapshots means nothing. */
#include "snapshot/resident/resident.h"

#define BYTES(name)                                                                                \
    {                                                                                              \
        name, YPROF_INT, YPROF_UNIT_BYTES                                                          \
    }

static const yprof_column cause_columns[] = {
    {"snapshot", YPROF_INT},
    {"time", YPROF_INT, YPROF_UNIT_TIME},
    {"thread", YPROF_THREAD},
    BYTES("bytes"),
    BYTES("live"),
    BYTES("pinned"),
    BYTES("kept"),
    BYTES("unsplit"),
    BYTES("mappings"),
    BYTES("stacks"),
    BYTES("globals"),
    BYTES("files"),
    BYTES("own"),
    {"unknown", YPROF_STRING},
    {"allocator", YPROF_STRING},
    BYTES("padding"),
    BYTES("releasable"),
    BYTES("other_arenas"),
    {"arenas", YPROF_INT, YPROF_UNIT_COUNT},
    BYTES("shared"),
    BYTES("huge"),
    BYTES("swapped"),
};

static const yprof_column site_columns[] = {
    {"snapshot", YPROF_INT},
    {"thread", YPROF_THREAD},
    {"heap", YPROF_STRING},
    {"stack", YPROF_STACK},
    {"blocks", YPROF_INT, YPROF_UNIT_COUNT},
    BYTES("bytes"),
    BYTES("resident"),
    BYTES("pinned"),
};

static yprof_table *declare(recorder *trace, const char *name, const yprof_column *columns,
                            size_t count)
{
    yprof_error error;
    const yprof_table_info info = {sizeof info, name, columns, count, YPROF_TABLE_LIST};
    yprof_table *table = recorder_declare(trace, &info, &error);
    if (!table)
        recorder_incomplete(trace, error.text, 0);
    return table;
}

static yprof_cell text_cell(recorder *trace, const char *text)
{
    return text ? (yprof_cell)names_string(recorder_names(trace), text, strlen(text)) : YPROF_NIL;
}

static const char *why_unknown(const stopped_process *process)
{
    static const char *const reasons[] = {[UNKNOWN_NONE] = "unrecorded",
                                          [UNKNOWN_SAMPLED] = "sampled",
                                          [UNKNOWN_ATTACHED] = "attached",
                                          [UNKNOWN_INHERITED] = "inherited",
                                          [UNKNOWN_UNRECORDED] = "unrecorded"};
    return resident_knows_blocks(process) ? NULL : reasons[process->unknown];
}

static void store_causes(yprof_table *table, recorder *trace, const stopped_process *process,
                         const resident_results *results)
{
    const bool known = resident_knows_blocks(process);
    const int64_t *causes = results->causes;
    int64_t whole = 0;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        whole += causes[cause];
    const yprof_cell row[] = {
        process->index,
        process->time,
        process->thread,
        whole,
        causes[CAUSE_LIVE],
        known ? causes[CAUSE_PINNED] : YPROF_NIL,
        known ? causes[CAUSE_KEPT] : YPROF_NIL,
        known ? YPROF_NIL : causes[CAUSE_UNSPLIT],
        causes[CAUSE_MAPPINGS],
        causes[CAUSE_STACKS],
        causes[CAUSE_GLOBALS],
        causes[CAUSE_FILES],
        causes[CAUSE_OWN],
        text_cell(trace, why_unknown(process)),
        text_cell(trace, results->allocator),
        known ? results->padding : YPROF_NIL,
        known ? results->releasable : YPROF_NIL,
        known ? results->other_arenas : YPROF_NIL,
        results->arenas,
        results->shared,
        results->huge,
        results->swapped,
    };
    _Static_assert(YPROF_COUNT(row) == YPROF_COUNT(cause_columns), "a cell for each column");
    table_append(table, row, 1);
}

static void store_sites(yprof_table *table, recorder *trace, const stopped_process *process,
                        const process_heap *heap, const resident_sites *sites)
{
    const yprof_cell name = text_cell(trace, heap->name);
    const bool pins = heap == process_default_heap(process) && resident_knows_blocks(process);
    YPROF_EACH (site, &sites->rows) {
        const yprof_cell row[] = {
            process->index, process->thread, name,           site->stack,
            site->blocks,   site->bytes,     site->resident, pins ? site->pinned : YPROF_NIL};
        table_append(table, row, 1);
    }
}

void resident_store(resident_tables *tables, recorder *trace, const stopped_process *process,
                    const resident_results *results)
{
    if (!tables->causes) {
        tables->causes =
            declare(trace, "resident_causes", cause_columns, YPROF_COUNT(cause_columns));
        tables->sites = declare(trace, "resident_sites", site_columns, YPROF_COUNT(site_columns));
    }
    if (!tables->causes || !tables->sites)
        return;
    store_causes(tables->causes, trace, process, results);
    for (size_t i = 0; i < results->heap_count; i++)
        store_sites(tables->sites, trace, process, &process->heaps.items[i], &results->sites[i]);
}
