/* Decides when each image of the tree gets a snapshot, and stores the outcome. Loop thread. */
#ifndef CORE_PROGRAM_SNAPSHOTS_SNAPSHOTS_H
#define CORE_PROGRAM_SNAPSHOTS_SNAPSHOTS_H

#include "program/environment.h"
#include "program/program.h"
#include "rings/rings.h"

typedef struct snapshots snapshots;

typedef struct snapshots_setup {
    const program_setup *host;
    rings *rings;
    shared_session *session;
    const environment *environment;
    uv_async_t *wake; /* asks for a call of snapshots_start_due */

    /* Takes all events so far, and calls snapshots_collect on the way. */
    void (*drain)(void *context);
    void *context;
} snapshots_setup;

/* Once the sources have declared their heaps. Without one that can be scanned, it does nothing. */
snapshots *snapshots_open(const snapshots_setup *setup);
/* Before the rings are freed. */
void snapshots_close(snapshots *self);

typedef enum image_origin {
    ORIGIN_EXEC,
    ORIGIN_ATTACHED,
    ORIGIN_FORK,
    ORIGIN_UNSEEN_FORK, /* nothing tells when its parent made it */
} image_origin;

typedef struct snapshot_subject {
    const yprof_image *image;
    shared_image *shared;
    ring_set *ring_set;
    bool has_own_pids; /* it lives in another pid namespace */
    image_origin origin;
    uint32_t parent_image; /* for ORIGIN_FORK */
} snapshot_subject;

/* What it points to lasts until snapshots_image_ended. */
void snapshots_add_image(snapshots *self, const snapshot_subject *subject);
/* The image has said that the trace lacks some of its blocks. */
void snapshots_image_incomplete(snapshots *self, uint32_t image);
/* For a RECORD_SNAPSHOT. */
void snapshots_image_exits(snapshots *self, uint32_t image, const process_event *record);
/* Before its blocks are ended. `status` is from wait, or -1. */
void snapshots_image_ended(snapshots *self, uint32_t image, bool by_exec, int status);
/* The status of an image that ended before it was known. */
void snapshots_image_reaped(snapshots *self, uint32_t image, int status);

/* As program_request_snapshot. */
bool snapshots_request(snapshots *self, snapshot_request *request, yprof_error *error);

/* After a drain. */
void snapshots_start_due(snapshots *self);
/* Stores what has been measured. Call it between a drain's reading of the clock and the drain, so
 * that the results come before all that a process does once it is let go. */
void snapshots_collect(snapshots *self);

bool snapshots_under_way(const snapshots *self);
/* Waits for those that are under way. */
void snapshots_wait(snapshots *self);

/* Recording stops: takes the last snapshot of each image that runs, and waits for all. */
void snapshots_finish(snapshots *self);

#endif
