#include "heap/changes.h"

change_batch change_batch_new(size_t capacity)
{
    return (change_batch){.capacity = capacity,
                          .level = NO_CHANGES,
                          .allocs = YPROF_NEW(block_change, capacity),
                          .frees = YPROF_NEW(block_change, capacity),
                          .addresses = YPROF_NEW(uint64_t, capacity),
                          .times = YPROF_NEW(int64_t, capacity),
                          .added_bytes = YPROF_NEW(int64_t, capacity)};
}

void change_batch_release(change_batch *self)
{
    free(self->allocs);
    free(self->frees);
    free(self->addresses);
    free(self->times);
    free(self->added_bytes);
    YPROF_RELEASE(&self->contexts);
}
