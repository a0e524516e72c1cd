/* The layout of the memory that the runtime and the host share: the session, each image, and its
 * rings. */
#ifndef CORE_PROTOCOL_SHARED_LAYOUT_H
#define CORE_PROTOCOL_SHARED_LAYOUT_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "protocol/hook_plans.h"
#include "protocol/records.h"
#include "protocol/snapshot.h"

#define SHARED_FILE_NAME "yprof"

/* The runtime's own settings. */
#define SETTING_PRELOAD "preload"
#define SETTING_UNWINDER "unwinder"
#define SETTING_CHANNEL "channel " /* and its name */

enum {
    SHARED_UNIT = 1 << 16, /* a multiple of every page size */
    MAX_IMAGE_HEAPS = 256,
    MAX_PATH_TEXT = 4096,

    /* In words of 8 bytes. An image's first ring can become large, so that a busy main thread
     * outlasts the host's pauses. */
    RING_WORDS = 1 << 16,
    LARGE_RING_WORDS = 1 << 20,
    RESERVE_WORDS = 1 << 12, /* how far ahead a writer reserves */

    HOST_TIMEOUT = 10, /* seconds without progress, after which nobody waits for the host */
};

typedef struct root_folder {
    uint64_t device, inode;
} root_folder;

static inline root_folder root_at(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return (root_folder){status.st_dev, status.st_ino};
}

typedef struct shared_session {
    pthread_mutex_t recording;      /* robust, and held by the host for as long as it records */
    atomic_uint wakeup;             /* a futex that wakes the host */
    atomic_uint host_busy;          /* it will read the rings again without a wake-up */
    atomic_uint progress;           /* changes for as long as it reads them */
    _Atomic uint64_t drained_ticks; /* its last reading, for images that have no clock */
    uint32_t counter_trusted;       /* ticks are the processor's, not nanoseconds */
    uint32_t first_ring_words;      /* at most */
    uint32_t max_rings;
    uint32_t takes_snapshots;
    uint32_t forbidden_calls; /* by the filters of the process that the host attached to */
    root_folder root;         /* the host's, or that of the process that it attached to */
    plan_store plans;
    char settings[]; /* KEY NUL VALUE NUL, up to an empty key */
} shared_session;

typedef struct shared_heap {
    uint32_t flags;
    char name[124];
} shared_heap;

typedef enum exit_reason { REASON_NONE, REASON_EXIT, REASON_EXEC } exit_reason;

typedef struct shared_image {
    /* The host writes these. */
    uint32_t version; /* anything else tells the writers to give up */
    uint32_t id;
    int32_t pid;
    uint32_t first; /* of the session */

    atomic_uint rings;
    atomic_uint lost_events;
    atomic_uint lost_children; /* forks that could not reach the host */
    atomic_uint gave_up;       /* it waited for HOST_TIMEOUT, and runs on unrecorded */
    atomic_uint cannot_wake;   /* its sandbox forbids that, so the host has to poll */
    atomic_uint renamed;       /* the program has named a thread */
    atomic_uint exit_reason;
    uint32_t exit_status;
    uint64_t exit_ticks;
    shared_snapshots snapshots;
    /* Clocks other than the counter can give two events the same time. So then each stamp is above
     * the image's last one. */
    atomic_uint counts_stamps;
    _Atomic uint64_t last_stamp;
    char next_program[MAX_PATH_TEXT];
    shared_heap heaps[MAX_IMAGE_HEAPS]; /* by id, from 1 */

    uint64_t hook_state;       /* its address */
    uint64_t allocator_memory; /* likewise */
} shared_image;

_Static_assert(sizeof(shared_image) <= SHARED_UNIT, "the rings start after one unit");

/* The size that the host allows. While it frees pages, the writer must reserve nothing. */
typedef enum ring_grant { GRANT_SMALL, GRANT_LARGE, GRANT_NONE } ring_grant;

/* Positions count words, and wrap. A record is never split: it runs on past the ring's end, into
 * spare space, and the next one starts as if it had wrapped. */
typedef struct shared_ring {
    _Alignas(128) atomic_uint head;
    atomic_uint limit;              /* how far the writer has reserved */
    atomic_uint is_large;           /* changes only while the ring is empty */
    _Alignas(128) atomic_uint tail; /* a futex that wakes the writer */
    atomic_uint writer_waits;
    atomic_uint grant;
    _Alignas(128) uint64_t words[];
} shared_ring;

/* The bytes from one ring's start to the next one's. */
static inline size_t ring_stride(uint32_t words)
{
    const size_t bytes = sizeof(shared_ring) + ((size_t)words + MAX_RECORD_WORDS) * 8;
    return (bytes + SHARED_UNIT - 1) / SHARED_UNIT * SHARED_UNIT;
}

/* An image's file holds the shared_image, its further rings, and last its first ring. */
static inline size_t first_ring_offset(const shared_session *session)
{
    return SHARED_UNIT + (session->max_rings - 1) * ring_stride(RING_WORDS);
}

/* Further rings are mapped as threads need them, with no descriptor: each mapping reaches one unit
 * into the next ring, and mremap can map a shared page a second time, with more of the file after
 * it. */
typedef struct ring_chain {
    char *next;
    uint32_t count; /* with the first ring */
} ring_chain;

enum { IMAGE_MAPPING = 2 * SHARED_UNIT };
#define CHAINED_RING_MAPPING (ring_stride(RING_WORDS) + SHARED_UNIT)

static inline ring_chain ring_chain_start(shared_image *image)
{
    return (ring_chain){(char *)image + SHARED_UNIT, 1};
}

/* NULL if there is no space for another. */
static inline shared_ring *ring_chain_extend(ring_chain *chain, const shared_session *session)
{
    if (chain->count >= session->max_rings)
        return NULL;
    char *ring = mremap(chain->next, 0, CHAINED_RING_MAPPING, MREMAP_MAYMOVE);
    if (ring == MAP_FAILED)
        return NULL;
    *chain = (ring_chain){ring + ring_stride(RING_WORDS), chain->count + 1};
    return (shared_ring *)ring;
}

#endif
