/* A source whose table has stacks: a row of `yields` for each record of libyields.c. */
#include <yprof/plugin.h>

typedef struct yields {
    const yprof_host *host;
    yprof_table *table;
} yields;

static bool open_yields(void *state, const yprof_host *host, yprof_error *error)
{
    (void)error;
    ((yields *)state)->host = host;
    return true;
}

static bool on_record(void *state, const yprof_record *record, yprof_error *error)
{
    const yields *self = state;
    int64_t turn = 0;
    if (record->size != sizeof turn)
        return yprof_fail(error, "a record of the wrong size");
    memcpy(&turn, record->data, sizeof turn);
    self->host->append(self->table,
                       (yprof_cell[]){record->time, turn, 8 * turn, record->stack, record->thread},
                       1);
    return true;
}

static bool start(void *state, yprof_error *error)
{
    static const yprof_column columns[] = {{"time", YPROF_INT, YPROF_UNIT_TIME},
                                           {"turn", YPROF_INT},
                                           {"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
                                           {"stack", YPROF_STACK},
                                           {"thread", YPROF_THREAD}};
    yields *self = state;
    self->host->preload(self->host, self->host->beside(self->host, "libyields.so"));
    self->host->listen(self->host, "yields", on_record);
    self->table = self->host->table(self->host, "yields", columns, 5, error);
    return self->table;
}

static const yprof_source source = {.size = sizeof source, .start = start};

YPROF_EXPORT const yprof_plugin yprof_entry = {.abi = YPROF_ABI,
                                               .size = sizeof(yprof_plugin),
                                               .name = "yields",
                                               .state_size = sizeof(yields),
                                               .open = open_yields,
                                               .source = &source};
