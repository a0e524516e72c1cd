/* Samples between the scheduler's ticks, where the kernel allows perf events. The host owns each
 * busy thread's event, so the program has no descriptor more, and the signals end with the host. */
#ifndef CPU_EVENTS_H
#define CPU_EVENTS_H

#include <yprof/host.h>
#include <yprof/support/array.h>

#include "wire.h"

typedef struct thread_event {
    uint32_t thread;
    int file; /* or -1 */
    bool refused;
    uint64_t granted; /* it stops when the thread has had this many signals */
    int64_t last_sample;
    int64_t counted_from; /* when it had slept this often: */
    uint64_t sleeps;
} thread_event;

typedef struct perf_events {
    int64_t period; /* 0 if there are none */
    int own;        /* on the host; opening the first event of a system takes milliseconds */
    YPROF_ARRAY(thread_event) threads;
} perf_events;

/* Zeroed, it does nothing; and so it stays if the kernel refuses. */
void events_start(perf_events *self, int64_t period);
void events_on_sample(perf_events *self, const yprof_record *record, const cpu_sample *sample);
void events_close_idle(perf_events *self, int64_t now);
void events_stop(perf_events *self);

#endif
