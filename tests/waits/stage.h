/* Plants a wait of a known least length in the main thread, however busy the machine is. */
#ifndef TESTS_WAITS_STAGE_H
#define TESTS_WAITS_STAGE_H

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "heap_cases/case.h"

enum { PLANTED_MICROSECONDS = 30000 };

static inline int is_asleep(pid_t pid)
{
    char text[512] = "";
    snprintf(text, sizeof text, "/proc/%d/task/%d/stat", pid, pid);
    const int file = open(text, O_RDONLY);
    EXPECT(read(file, text, sizeof text - 1) > 0);
    close(file);
    return strrchr(text, ')')[2] == 'S';
}

/* Returns once the first thread of the process has slept for the planted time. */
static inline void await_sleep(pid_t pid)
{
    for (int looks = 0; looks < 10; looks = is_asleep(pid) ? looks + 1 : 0)
        usleep(PLANTED_MICROSECONDS / 8);
}

typedef struct stage {
    void (*prepare)(void); /* may be NULL */
    void (*release)(void);
    int ready;
} stage;

static inline void *run_stage(void *context)
{
    stage *self = (stage *)context;
    if (self->prepare)
        self->prepare();
    __atomic_store_n(&self->ready, 1, __ATOMIC_SEQ_CST);
    await_sleep(getpid());
    self->release();
    return NULL;
}

/* Another thread prepares, and releases this one when it has been blocked for long enough. */
static inline void plant(void (*prepare)(void), void (*block)(void), void (*release)(void))
{
    stage shared = {prepare, release, 0};
    pthread_t other;
    EXPECT(pthread_create(&other, NULL, run_stage, &shared) == 0);
    while (!__atomic_load_n(&shared.ready, __ATOMIC_SEQ_CST))
        sched_yield();
    block();
    pthread_join(other, NULL);
}

#endif
