#include "snapshot/table.h"

bool snapshot_table_open(snapshot_table *self, recorder *trace)
{
    static const yprof_column columns[] = {
        {"index", YPROF_INT},
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"thread", YPROF_THREAD},
        {"reason", YPROF_STRING},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"failure", YPROF_STRING},
        {"no_reach", YPROF_STRING},
    };
    static const yprof_table_info info = {sizeof info, "snapshots", columns, YPROF_COUNT(columns),
                                          YPROF_TABLE_LIST};
    *self = (snapshot_table){.names = recorder_names(trace)};
    if (!recorder_describe(trace, info.name))
        self->table = recorder_declare(trace, &info, &(yprof_error){0});
    return self->table;
}

static yprof_cell text_cell(const snapshot_table *self, const char *text)
{
    return text ? (yprof_cell)names_intern(self->names, text) : YPROF_NIL;
}

void snapshot_table_add(snapshot_table *self, const snapshot_row *row)
{
    static const char *const reasons[] = {[SNAPSHOT_REQUEST] = "request",
                                          [SNAPSHOT_EXIT] = "exit",
                                          [SNAPSHOT_STOP] = "stop",
                                          [SNAPSHOT_EXEC] = "exec",
                                          [SNAPSHOT_KILLED] = "killed"};
    table_append(self->table,
                 (yprof_cell[]){row->index, row->time, row->thread,
                                text_cell(self, reasons[row->reason]), row->pause,
                                text_cell(self, row->failure), text_cell(self, row->no_reach)},
                 1);
    self->rows++;
}
