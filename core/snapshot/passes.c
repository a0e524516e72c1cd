#include "snapshot/passes.h"

void passes_measure(const stopped_process *process, snapshot_results *results)
{
    resident_measure(process, &results->resident);
}

void passes_store(snapshot_passes *self, const stopped_process *process, snapshot_results *results)
{
    resident_store(&self->resident, self->recorder, process, &results->resident);
}

void passes_release_results(snapshot_results *results)
{
    resident_release(&results->resident);
}

void passes_close(snapshot_passes *self)
{
    (void)self;
}
