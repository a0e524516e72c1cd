#include "snapshot/passes.h"

#include "base/parallel.h"

/* With fewer blocks, a thread costs more than it saves. */
enum { MANY_BLOCKS = 1 << 15 };

void passes_prepare(snapshot_passes *self, const stopped_process *process,
                    snapshot_results *results)
{
    if (!*results->no_reach.text)
        results->reach = reach_new(process, self->recorder);
}

typedef struct measuring {
    const stopped_process *process;
    snapshot_results *results;
} measuring;

enum { REACH_PASS, RESIDENT_PASS, PASSES };

static void measure_pass(void *context, size_t pass)
{
    const measuring *self = context;
    if (pass == RESIDENT_PASS)
        resident_measure(self->process, &self->results->resident);
    else if (self->results->reach)
        reach_measure(self->results->reach, &self->results->no_reach);
}

void passes_measure(const stopped_process *process, snapshot_results *results)
{
    measuring both = {process, results};
    if (results->reach && process_default_heap(process)->blocks.count >= MANY_BLOCKS)
        parallel_for(PASSES, measure_pass, &both);
    else
        for (size_t pass = 0; pass < PASSES; pass++)
            measure_pass(&both, pass);
}

void passes_store(snapshot_passes *self, const stopped_process *process, snapshot_results *results)
{
    resident_store(&self->resident, self->recorder, process, &results->resident);
    if (!*results->no_reach.text)
        reach_store(results->reach, self->recorder);
}

void passes_release_results(snapshot_results *results)
{
    resident_release(&results->resident);
    reach_free(results->reach);
}

void passes_close(snapshot_passes *self)
{
    (void)self;
}
