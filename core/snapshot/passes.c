#include "snapshot/passes.h"

void passes_prepare(snapshot_passes *self, const stopped_process *process,
                    snapshot_results *results)
{
    if (!*results->no_reach.text)
        results->reach = reach_new(process, self->recorder);
}

void passes_measure(const stopped_process *process, snapshot_results *results)
{
    resident_measure(process, &results->resident);
    if (results->reach)
        reach_measure(results->reach, &results->no_reach);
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
