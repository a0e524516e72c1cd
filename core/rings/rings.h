/* Reads the rings of every process image, and gives their events to the recorder in one order. The
 * program can write anything there at any time: a malformed record ends that image's recording. */
#ifndef CORE_RINGS_RINGS_H
#define CORE_RINGS_RINGS_H

#include "rings/shared_memory.h"
#include "symbols/resolver.h"
#include "trace/write/recorder.h"

#define GAVE_UP "ran on unrecorded, because yprof did not answer for 10 seconds"
_Static_assert(HOST_TIMEOUT == 10, "the message states it");

typedef struct rings rings;

/* One image's rings. */
typedef struct ring_set ring_set;

/* One instant on both clocks. */
typedef struct clock_reading {
    uint64_t ticks;
    int64_t time;
} clock_reading;

/* A record about processes, from RECORD_SPAWNED on. A NUL follows its data. */
typedef struct process_event {
    record_kind kind;
    int64_t pid;
    uint64_t ticks;
    const char *data;
    size_t size;
} process_event;

typedef void message_fn(void *context, uint64_t channel, const yprof_record *record);

typedef struct rings_setup {
    recorder *recorder;
    resolver *resolver;
    shared_session *session;
    int64_t origin; /* CLOCK_MONOTONIC at time 0 */

    message_fn *message;
    void *message_context;

    void *context;
    void (*process_event)(void *context, void *owner, const process_event *record);
    /* After an ended image's last event. Its ring set is gone once this returns. */
    void (*finished)(void *context, void *owner, int64_t time);
} rings_setup;

typedef struct ring_set_setup {
    image_memory memory; /* which the set unmaps */
    yprof_image image;   /* its command outlives the set */
    int32_t first_tid;   /* as the image knows it */
    void *owner;
    bool ran_before;             /* it joins late, as when it is attached to */
    const ring_set *forked_from; /* or NULL; used only by rings_add */
} ring_set_setup;

rings *rings_new(const rings_setup *setup);
/* After rings_settle. */
void rings_free(rings *self);

clock_reading rings_now(const rings *self);

ring_set *rings_add(rings *self, const ring_set_setup *setup);

/* An estimate, from how much has been written to them. */
int64_t ring_set_resident_bytes(const ring_set *self);

/* The image writes no more. The next drain finishes it, at these ticks or else at its own end. */
void ring_set_end(ring_set *self, uint64_t ticks);

/* False once it is damaged, or its image has given up. */
bool ring_set_is_read(const ring_set *self);
bool ring_set_lost_events(const ring_set *self);
/* The trace's thread for a tid as the image knows it; its first, if that one has written nothing.
 */
uint32_t ring_set_thread(const ring_set *self, int32_t tid);

/* Between drains: a time after that of every event so far, and before any heap event to come. */
int64_t rings_mark_time(rings *self);

/* From the process_event callback: finishes the set at that event, if it has ended and has no
 * events left. */
void rings_finish_early(rings *self, ring_set *ended, const process_event *event);

/* Takes all events from before `now`. Returns whether there were any. Other threads may have the
 * recorder until rings_settle. */
bool rings_drain(rings *self, clock_reading now);
/* Whether to drain again before that, which keeps those threads at work. */
bool rings_can_go_on(const rings *self);
void rings_settle(rings *self);

/* Whether some ring has filled up enough to drain again at once. */
bool rings_behind(const rings *self);

/* Whether the last drain took events from an image that cannot wake the host. */
bool rings_need_polling(const rings *self);

#endif
