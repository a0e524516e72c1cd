/* A recorder on a store in memory, with one process of one thread. */
#ifndef TESTS_TRACE_FIXTURE_H
#define TESTS_TRACE_FIXTURE_H

#include "support/memory_store.h"
#include "support/shell.h"
#include "trace/read/trace.h"
#include "trace/write/recorder.h"

typedef struct fixture {
    store memory;
    recorder *recorder;
    trace *trace;
    yprof_error error;
} fixture;

static inline fixture fixture_open_with(memory_store_options options)
{
    fixture self = {.memory = memory_store_with(options)};
    self.recorder = recorder_open(self.memory, "test", 0);
    recorder_add_thread(self.recorder, recorder_begin_image(self.recorder, 10, 1, "test", 0), 10);
    return self;
}

static inline fixture fixture_open(void)
{
    return fixture_open_with((memory_store_options){0});
}

static inline void fixture_read(fixture *self, bool finish)
{
    trace_close(self->trace);
    if (finish)
        cr_assert(recorder_finish(self->recorder, 0, &self->error), "%s", self->error.text);
    else
        recorder_commit(self->recorder, 0, true);
    self->trace = trace_open(self->memory, &self->error);
    cr_assert(self->trace, "%s", self->error.text);
}

static inline void fixture_close(fixture *self)
{
    trace_close(self->trace);
    recorder_close(self->recorder);
    memory_store_free(self->memory);
}

#endif
