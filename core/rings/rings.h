/* Reads the rings of every process image, and gives their events to the recorder in one order. The
 * program can write anything there at any time: what makes no sense ends that image's recording. */
#ifndef CORE_RINGS_RINGS_H
#define CORE_RINGS_RINGS_H

#include "protocol/protocol.h"
#include "symbols/resolver.h"

typedef struct rings rings;

/* One image's rings. */
typedef struct feed feed;

/* One instant on both clocks. */
typedef struct moment {
    uint64_t ticks;
    int64_t time;
} moment;

/* A record about processes, from RECORD_SPAWNED on. A NUL follows its data. */
typedef struct notice {
    record_kind kind;
    int64_t pid;
    uint64_t ticks;
    const char *data;
    size_t size;
} notice;

typedef void message_fn(void *context, uint64_t channel, const yprof_record *record);

typedef struct rings_setup {
    recorder *recorder;
    resolver *resolver;
    const shared_session *session;
    int64_t origin; /* CLOCK_MONOTONIC at time 0 */

    message_fn *message;
    void *message_context;

    void *context;
    void (*notice)(void *context, void *owner, const notice *record);
    /* After an ended image's last event. The feed is gone once this returns. */
    void (*finished)(void *context, void *owner, int64_t time);
} rings_setup;

typedef struct feed_setup {
    shared_image *shared; /* IMAGE_MAPPING bytes, which the feed unmaps */
    yprof_image image;    /* its command outlives the feed */
    int32_t first_tid;    /* as the image knows it */
    void *owner;
} feed_setup;

rings *rings_new(const rings_setup *setup);
void rings_free(rings *self);

moment rings_now(const rings *self);

feed *rings_add(rings *self, const feed_setup *setup);

/* The image writes no more. The next drain finishes it, at these ticks or else at its own end. */
void feed_end(feed *self, uint64_t ticks);

/* While taking a notice: finishes the feed there, if it has ended and has no events left. */
void rings_finish_early(rings *self, feed *ended, const notice *place);

/* Takes all events from before `now`. Returns whether there were any. */
bool rings_drain(rings *self, moment now);

/* Whether some ring has filled up enough to drain again at once. */
bool rings_behind(const rings *self);

#endif
