/* What the runtime and the host share. Both come from one build, so none of it is an interface.
 *
 * A new image connects to the session's socket, sends a `greeting` and gets two sealed files: the
 * `shared_session`, which it can only read, and its own `shared_image`, followed by its rings. */
#ifndef CORE_PROTOCOL_PROTOCOL_H
#define CORE_PROTOCOL_PROTOCOL_H

#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>
#include <yprof/runtime.h>

#include "protocol/note.h"

/* Holds the name of the abstract socket, which starts with the host's pid. */
#define SESSION_VARIABLE "YPROF_SESSION"
#define PRELOAD_VARIABLE "LD_PRELOAD"

/* Settings of the runtime's own. */
#define SETTING_PRELOAD "preload"
#define SETTING_UNWINDER "unwinder"
#define SETTING_CHANNEL "channel " /* and its name */

enum {
    PROTOCOL_VERSION = 0x79700001,
    STATUS_NOT_RECORDED = 125,

    SHARED_UNIT = 1 << 16, /* a multiple of every page size */
    MAX_HEAPS = 256,
    MAX_SESSION_NAME = 64,
    MAX_PATH_TEXT = 4096,

    /* In words of 8 bytes. The first ring is large, so that a busy main thread outlasts the host's
     * pauses. */
    RING_WORDS = 1 << 16,
    FIRST_RING_WORDS = 1 << 20,
    MAX_RECORD_WORDS = 8 + YPROF_RECORD_MAX / 8 + UNWIND_MAX_FRAMES,
};

typedef struct greeting {
    uint32_t version;
    int32_t pid;         /* in the image's own pid namespace */
    int32_t forked_from; /* a pid as the host sees it, or 0 after exec */
    uint32_t library;    /* 0 to join; else it only asks for this preloaded library, from 1 */
} greeting;

typedef struct root_folder {
    uint64_t device, inode;
} root_folder;

static inline root_folder current_root(void)
{
    struct stat status = {0};
    stat("/", &status);
    return (root_folder){status.st_dev, status.st_ino};
}

typedef struct shared_session {
    pthread_mutex_t recording; /* robust, and held by the host for as long as it records */
    atomic_uint bell;          /* a futex that wakes the host */
    atomic_uint host_busy;     /* it will read the rings again without the bell */
    uint32_t counter_trusted;  /* ticks are the processor's, not nanoseconds */
    uint32_t first_ring_words;
    uint32_t max_rings;
    root_folder root; /* the host's */
    char settings[];  /* KEY NUL VALUE NUL, up to an empty key */
} shared_session;

typedef struct shared_heap {
    uint32_t flags;
    char name[124];
} shared_heap;

typedef enum farewell { FAREWELL_NONE, FAREWELL_EXIT, FAREWELL_EXEC } farewell;

typedef struct shared_image {
    /* The host writes these. */
    uint32_t version; /* anything else tells the writers to give up */
    int32_t pid;
    uint32_t first; /* of the session */

    atomic_uint rings;
    atomic_uint lost_events;
    atomic_uint lost_children; /* forks that could not reach the host */
    atomic_uint farewell;
    uint32_t exit_status;
    uint64_t farewell_ticks;
    char next_program[MAX_PATH_TEXT];
    shared_heap heaps[MAX_HEAPS]; /* by id, from 1 */
} shared_image;

_Static_assert(sizeof(shared_image) <= SHARED_UNIT, "the first ring starts after one unit");

/* Positions count words, and wrap. A record is never split: it runs on past the ring's end, into
 * spare room, and the next one starts as if it had wrapped. */
typedef struct shared_ring {
    _Alignas(128) atomic_uint head;
    _Alignas(128) atomic_uint tail; /* a futex that wakes the writer */
    atomic_uint writer_waits;
    _Alignas(128) uint64_t words[];
} shared_ring;

/* A record is a header word, its ticks, and then what its kind lists. A stack is the frames of an
 * unwind_delta, up to the record's end, and `detail` is how many it keeps. */
typedef enum record_kind {
    RECORD_ALLOCATED = 1, /* key, bytes, stack */
    RECORD_SAMPLED,       /* key, bytes, weight, stack */
    RECORD_REPLACED,      /* key, bytes, the key that is freed first, stack */
    RECORD_MOVED,         /* key, bytes, the key that was YPROF_MOVING, stack */
    RECORD_KEY,           /* key; `detail` is a yprof_heap_verb */
    RECORD_RANGE_FREED,   /* key, bytes */

    /* These start with a number and a size, followed by that many bytes. */
    RECORD_MESSAGE,         /* channel, data */
    RECORD_MESSAGE_STACKED, /* channel, data, stack */
    RECORD_CODE,            /* 0, a note of the unwinder's */
    RECORD_THREAD,          /* the tid of the thread that writes this ring from now on */
    RECORD_THREAD_NAME,     /* tid, name */
    RECORD_SPAWNED,         /* pid, the program that it runs */
    RECORD_NOT_SPAWNED,     /* pid */
    RECORD_REAPED,          /* pid or 0 if unknown, a wait status as an int */
    RECORD_REFUSED,         /* 0, the cause */
} record_kind;

typedef struct record_header {
    uint8_t kind;
    uint8_t heap;
    uint16_t words; /* all of them */
    uint32_t detail;
} record_header;

enum { RECORD_START = 2, NOTICE_START = RECORD_START + 2 };

static inline uint64_t header_pack(record_header header)
{
    return header.kind | (uint64_t)header.heap << 8 | (uint64_t)header.words << 16 |
           (uint64_t)header.detail << 32;
}

static inline record_header header_unpack(uint64_t word)
{
    return (record_header){(uint8_t)word, (uint8_t)(word >> 8), (uint16_t)(word >> 16),
                           (uint32_t)(word >> 32)};
}

static inline size_t words_for(size_t bytes)
{
    return (bytes + 7) / 8;
}

/* The bytes from one ring's start to the next one's. */
static inline size_t ring_span(uint32_t words)
{
    const size_t bytes = sizeof(shared_ring) + ((size_t)words + MAX_RECORD_WORDS) * 8;
    return (bytes + SHARED_UNIT - 1) / SHARED_UNIT * SHARED_UNIT;
}

/* Rings are mapped as threads need them, with no descriptor: each mapping reaches one unit into the
 * next ring, and mremap can map a shared page a second time, with more of the file after it. */
typedef struct ring_chain {
    char *next;
    uint32_t count;
} ring_chain;

enum { IMAGE_MAPPING = 2 * SHARED_UNIT };

static inline ring_chain ring_chain_start(shared_image *image)
{
    return (ring_chain){(char *)image + SHARED_UNIT, 0};
}

/* NULL if there is no room for another. */
static inline shared_ring *ring_chain_extend(ring_chain *chain, const shared_session *session,
                                             uint32_t *words)
{
    if (chain->count >= session->max_rings)
        return NULL;
    *words = chain->count ? RING_WORDS : session->first_ring_words;
    char *ring = mremap(chain->next, 0, ring_span(*words) + SHARED_UNIT, MREMAP_MAYMOVE);
    if (ring == MAP_FAILED)
        return NULL;
    *chain = (ring_chain){ring + ring_span(*words), chain->count + 1};
    return (shared_ring *)ring;
}

static inline uint64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Unless it is `ordered`, the processor may read its counter ahead of earlier instructions. */
static inline uint64_t ticks_now(bool counter_trusted, bool ordered)
{
#ifdef __x86_64__
    if (__builtin_expect(counter_trusted, true)) {
        if (ordered)
            __builtin_ia32_lfence();
        return __builtin_ia32_rdtsc();
    }
#else
    (void)counter_trusted, (void)ordered;
#endif
    return monotonic_now();
}

static inline void futex_wait(const atomic_uint *word, uint32_t value, const struct timespec *limit)
{
    syscall(SYS_futex, word, FUTEX_WAIT, value, limit);
}

static inline void futex_wake(const atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/* The kernel marks such a mutex when its owner dies, however that happens. */
static inline void hold_until_thread_ends(pthread_mutex_t *mutex, int sharing)
{
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setpshared(&robust, sharing);
    pthread_mutex_init(mutex, &robust);
    pthread_mutex_lock(mutex);
}

/* The name is shorter than MAX_SESSION_NAME. Returns the address's length. */
static inline socklen_t session_address(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const char *end = stpcpy(stpcpy(address->sun_path + 1, "yprof-"), name);
    return (socklen_t)(end - (const char *)address);
}

/* The host's answer to a greeting: one byte, with these files or with the library. */
enum { FILE_SESSION, FILE_IMAGE, FILE_COUNT };

typedef struct welcome {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(FILE_COUNT * sizeof(int))];
} welcome;

static inline void welcome_prepare(welcome *self)
{
    *self = (welcome){.message = {.msg_iov = &self->part,
                                  .msg_iovlen = 1,
                                  .msg_control = self->control,
                                  .msg_controllen = sizeof self->control},
                      .part = {&self->byte, 1}};
}

#endif
