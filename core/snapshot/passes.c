#include "snapshot/passes.h"

void passes_measure(const stopped_process *process, snapshot_results *results)
{
    (void)process, (void)results;
}

void passes_store(snapshot_passes *self, const stopped_process *process, snapshot_results *results)
{
    (void)self, (void)process, (void)results;
}

void passes_release_results(snapshot_results *results)
{
    (void)results;
}

void passes_close(snapshot_passes *self)
{
    (void)self;
}
