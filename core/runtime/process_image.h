/* This process image's connection to the session. */
#ifndef CORE_RUNTIME_PROCESS_IMAGE_H
#define CORE_RUNTIME_PROCESS_IMAGE_H

#include <dlfcn.h>
#include <signal.h>

#include "protocol/futex.h"
#include "protocol/handshake.h"
#include "protocol/shared_layout.h"
#include "protocol/ticks.h"
#include "runtime/sandbox.h"

#define EXPORT __attribute__((visibility("default")))

/* The definition that our function of this name interposes. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        if (!next_##name)                                                                          \
            next_##name = (__typeof__(&(name)))dlsym(RTLD_NEXT, #name);                            \
        next_##name;                                                                               \
    })

/* For a process that the runtime was not preloaded into: see attach.c. */
typedef struct interposer {
    _Alignas(32) const char *name;
    void (*function)(void);
    void **next;
} interposer;

/* Declares what NEXT needs. The look-up is made early, since the loader must not be called in a
 * signal handler and after vfork. */
#define INTERPOSE(name)                                                                            \
    static __typeof__(&(name)) next_##name;                                                        \
    __attribute__((section("interposers"), used)) static interposer listed_##name = {              \
        #name, (void (*)(void))(name), (void **)&next_##name};                                     \
    __attribute__((constructor)) static void find_##name(void)                                     \
    {                                                                                              \
        (void)NEXT(name);                                                                          \
    }

/* A signal handler that interrupts a record writes to a second ring. */
enum { WRITERS_PER_THREAD = 2, MAX_SHARED_WRITERS = 32 };

typedef struct shared_writers {
    struct ring_writer *items[MAX_SHARED_WRITERS];
    atomic_uint count;
    atomic_bool complete; /* no more can be made */
} shared_writers;

/* A fork zeroes all of it. */
typedef struct process_image {
    pthread_mutex_t lock;
    atomic_bool joined; /* or tried to */
    atomic_bool recording;
    pid_t pid;
    shared_image *shared;
    shared_ring *first_ring;
    bool first_ring_is_whole; /* mapped at its large size */
    ring_chain rings;
    _Atomic(struct ring_writer *) writers; /* a list of all */
    shared_writers shared_writers[WRITERS_PER_THREAD];
    atomic_uint borrowers, forks;
    atomic_uint critical_sections; /* that are under way */

    const shared_session *session;
    size_t session_size;
    struct process_image *retired; /* those of earlier sessions that are still in use */
} process_image;

/* NULL if no host has answered. */
extern const shared_session *session;
extern char session_name[MAX_SESSION_NAME];

/* Joins the session at the first call in each image. NULL if nothing records it now. */
process_image *image_current(void);

/* Around a fork; the second in both processes. The child would join at its first event anyway, but
 * by then it may have used up its descriptors or entered a sandbox. */
void image_before_fork(void);
void image_after_fork(void);

/* Leaves any earlier session, and joins the one of this name. */
bool image_attach(const char *name);
/* How often it has been called. */
extern __attribute__((visibility("hidden"))) uint32_t attachments;

/* Whether a host has begun to attach, and has not yet applied the hooks. */
bool image_is_attaching(void);

/* Whether the host of the last session still records. */
bool image_has_host(void);

/* As image_current, but NULL in a child of vfork, which shares its parent's image. */
process_image *image_owned(void);

/* As getpid. Where that is forbidden, it is -1 in a child that has not joined. */
pid_t image_pid(void);

/* Asks whether the host still reads this image's rings, and remembers if not. */
bool image_still_recorded(process_image *image);

/* Stops recording the image, and what it starts, because the host does not answer. */
void image_give_up(process_image *image);

/* False if a new program would only wait for a stuck host, or be killed for the runtime's calls. */
bool image_follows_programs(void);

/* A descriptor of the preloaded library with this number, from 1; or -1. Call it in a critical
 * section. */
int image_request_library(uint32_t library);

/* Whether a child could connect to the host. It cannot from another network namespace, for example.
 */
bool image_reaches_host(void);

const char *image_setting(const char *prefix, const char *key);
uint32_t image_heap(const char *name, uint32_t flags);

/* Between these, the thread takes no signal, cannot be cancelled, allocates only for the profiler
 * and keeps its errno. */
typedef struct critical_section {
    sigset_t signals;
    int cancellation;
    int error;
    bool masked;
    process_image *counted_in;
} critical_section;

void critical_section_enter(critical_section *saved);
void critical_section_leave(const critical_section *saved);

/* The host has then blocked the signals that have a handler, and critical sections block no more:
 * a blocked SIGCHLD is not ignored, and makes another thread's epoll_wait fail. */
extern __thread bool thread_is_borrowed __attribute__((tls_model("initial-exec")));

/* A critical section that also holds the image's lock. */
void image_lock(process_image *image, critical_section *saved);
void image_unlock(process_image *image, const critical_section *saved);

/* Returns when the other threads have left theirs, or after a second. */
void image_wait_for_critical_sections(process_image *image);

/* For a ring: neither a fork nor a core dump gets it. */
void keep_from_children(void *memory, size_t size);

#endif
