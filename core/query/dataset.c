#include "query/dataset.h"

dataset *dataset_new(trace *source, void (*closed)(void *context), void *context)
{
    dataset *self = YPROF_NEW(dataset, 1);
    *self = (dataset){.references = 1,
                      .source = source,
                      .names = source ? source->names : names_new(),
                      .closed = closed,
                      .context = context};
    sites_init(self);
    return self;
}

dataset *dataset_retain(dataset *self)
{
    self->references++;
    return self;
}

void dataset_release(dataset *self)
{
    if (!self || --self->references > 0)
        return;
    sites_release(self);
    YPROF_RELEASE(&self->paths);
    frame_origins_release(&self->origins);
    interval_index_release(&self->frames);
    interval_index_release(&self->spans);
    if (self->source)
        trace_close(self->source);
    else
        names_free(self->names);
    if (self->closed)
        self->closed(self->context);
    free(self);
}

trace *dataset_trace(const dataset *self)
{
    return self->source;
}

void dataset_set_source_hint(dataset *self, source_hint_fn *hint)
{
    self->source_hint = hint;
}
