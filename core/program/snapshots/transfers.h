/* A stop ends a blocking write that has done a part of its work, and the kernel does not restart
 * it. A program without signal handlers may never have met a short count, and would lose the rest.
 * So the thread does the rest in the runtime, which then returns the sum. That needs no tracer. */
#ifndef CORE_PROGRAM_SNAPSHOTS_TRANSFERS_H
#define CORE_PROGRAM_SNAPSHOTS_TRANSFERS_H

#include "program/stopped_threads.h"

/* For `write`, `send`, and `recv` with MSG_WAITALL; any other thread is left as it is.
 * `resume_at` is the runtime's `resume_transfer_end`. */
void transfer_resume(stopped_thread *thread, uint64_t resume_at);

#endif
