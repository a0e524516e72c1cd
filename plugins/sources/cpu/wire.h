/* What the sampler in the program and the source in the host agree on. Times are nanoseconds. */
#ifndef CPU_WIRE_H
#define CPU_WIRE_H

#include <stdint.h>

#define CPU_CHANNEL "cpu"
#define SETTING_INTERVAL "cpu.interval"
#define SETTING_TICK "cpu.tick" /* the scheduler's */

/* glibc keeps this signal for changing the user of all threads. It lets no program block it, wait
 * for it or set its handler, and leaves it out of a full set. */
enum { SAMPLE_SIGNAL = 33 };

/* Events add what the ticks lack of one sample an interval; 0 if that is too little to be worth
 * it. The period is a little off, so as not to keep step with the ticks or with the program. */
static inline int64_t event_period(int64_t interval, int64_t tick)
{
    return 2 * interval <= tick ? interval * tick / (tick - interval) * 65 / 64 : 0;
}

enum {
    SAMPLE_LAST = 1, /* it has no stack, and holds what the thread used after its last sample */
};

typedef struct cpu_sample {
    uint32_t flags; /* SAMPLE_* */
    int32_t tid;
    int64_t duration, preempted;
    /* The cost of recording since the thread's last record, and how long ago it ended. */
    int64_t own, stalled, own_age;
    uint64_t origin; /* equal for threads that start in the same function or program */
    uint64_t events; /* how many signals the thread has had from perf events */
    uint64_t sleeps; /* how often it has given up its CPU */
    /* While this word holds this value, the thread's process has the sampler's handler. */
    uint64_t proof_address, proof;
} cpu_sample;

#endif
