/* For libraries inside the profiled program. One preloaded runtime owns the rings, the unwinder
 * and the fork, exec and unload handling, so that all sources share one order and one set of
 * stacks. Its functions run on any thread, keep errno, and are never cancellation points. */
#ifndef YPROF_RUNTIME_H
#define YPROF_RUNTIME_H

#include <dlfcn.h>
#include <yprof/model.h>

#define YPROF_RUNTIME_SYMBOL "yprof_runtime_1"

/* The largest record that `send` takes. */
#define YPROF_RECORD_MAX 16384

/* The stack of whoever called the function that this appears in. Use it in the function that the
 * program calls; the value is good until that function returns. */
#define YPROF_CALLER __builtin_frame_address(0)

typedef struct yprof_hook_set yprof_hook_set; /* in yprof/hooks.h */

/* Zeroed, it is unlocked. So it is in a forked child, whichever thread held it. */
typedef struct yprof_lock {
    uint64_t state[24];
} yprof_lock;

/* What a signal has interrupted. */
typedef enum yprof_interrupted {
    YPROF_IN_PROGRAM,
    YPROF_IN_PROFILER,    /* the handler may call only `time_stalled` */
    YPROF_BEFORE_SESSION, /* yprof is still attaching; nor may it call more here */
    YPROF_AFTER_SESSION,  /* nothing will record this image, unless yprof attaches again */
} yprof_interrupted;

typedef struct yprof_runtime {
    size_t size;

    /* What a source shared under this key, or NULL. Lives as long as the image. */
    const char *(*setting)(const char *key);

    /* The channel that a source listens on, or 0 if none does. Stays valid after fork. */
    uint32_t (*channel)(const char *name);
    /* Copies a record to the source, stamped with time and thread, and with a stack unless `caller`
     * is NULL. Waits while the ring is full. False if it is too large or nothing records now.
     * Allocation times are never rounded to before a record that preceded them. */
    bool (*send)(uint32_t channel, const void *data, size_t size, const void *caller);

    /* The heap of this name, made with these YPROF_HEAP_* flags if no source declared it; 0 if
     * there are too many. Stays valid after fork. */
    uint32_t (*heap)(const char *name, uint32_t flags);
    /* Call after the block exists, and before any other thread can know of it. */
    void (*allocated)(uint32_t heap, uint64_t key, uint64_t bytes, const void *caller);
    /* Call these before the keys can be used again. */
    void (*freed)(uint32_t heap, uint64_t key);
    void (*range_freed)(uint32_t heap, uint64_t start, uint64_t bytes);
    void (*all_freed)(uint32_t heap);

    /* Between these, what the thread takes from malloc and mmap is the profiler's own and stays out
     * of the figures. They nest. Memory taken inside may be freed outside. */
    void (*begin_own)(void);
    void (*end_own)(void);

    /* As `allocated`, for a block that stands for `weight` blocks. */
    void (*sampled)(uint32_t heap, uint64_t key, uint64_t bytes, uint32_t weight,
                    const void *caller);
    /* One step of a realloc: YPROF_MOVING, YPROF_MOVED or YPROF_NOT_MOVED. */
    void (*move)(uint32_t heap, uint64_t key, yprof_heap_verb step);
    /* The end of a realloc that succeeded, in one record: the old block is freed, and the new one
     * allocated. With other threads about, announce YPROF_MOVING first and pass `announced`. */
    void (*reallocated)(uint32_t heap, uint64_t old_key, bool announced, uint64_t key,
                        uint64_t bytes, const void *caller);

    /* Says why this program cannot be recorded, as in "has its own allocator". Call it from a
     * constructor: the session's first program ends here, and any other runs on and makes the
     * trace incomplete. */
    void (*refuse)(const char *cause);
    /* Says what the trace lacks of this program, in the same form. The program runs on, recorded.
     */
    void (*incomplete)(const char *cause);
    /* False once nothing records this image. A hook should then make no system call of its own. */
    bool (*recording)(void);

    /* From yprof_start_hooks only. The set must last, and adding it again does nothing. */
    void (*hook)(const yprof_hook_set *set);
    /* Calls every library's yprof_start_hooks and patches what is loaded, unless that is done. */
    void (*start_hooks)(void);
    /* Whether the address lies in a module where one of these groups, a bit each, is hooked. */
    bool (*is_hooked_module)(const yprof_hook_set *set, uint32_t groups, const void *address);
    /* Whether `caller` was called from within `outer`, and not by a signal handler that interrupted
     * it. Both are values of YPROF_CALLER. It walks the stack. */
    bool (*is_nested)(const void *caller, const void *outer);

    /* The holder takes no signal, is as between begin_own and end_own, and gets its errno back.
     * These make no system call that the program's seccomp filter forbids. */
    void (*lock)(yprof_lock *lock);
    void (*unlock)(yprof_lock *lock);
    /* Whether that filter, if there is one, lets a hook examine files: stat, readlink, seals. */
    bool (*may_examine_files)(void);
    /* The same for System V segments: shmctl with IPC_STAT. */
    bool (*may_examine_segments)(void);
    /* The same for what a thread has used: getrusage, and its CPU clock. */
    bool (*may_read_usage)(void);
    /* The cheapest clock, which ticks about one to five times a nanosecond. It is 0 once the
     * program has forbidden itself clocks; until then, CLOCK_MONOTONIC may be read too. */
    uint64_t (*ticks)(void);

    /* ---- Sampling from a signal handler, on x86-64. `context` is its ucontext_t. ---- */

    /* The profiler is the runtime, a library whose soname starts with "libyprof_", and what they
     * call while they record. */
    yprof_interrupted (*interrupted)(const void *context);
    /* As `send`, with the stack of the interrupted code, less the profiler's frames. */
    bool (*send_interrupted)(uint32_t channel, const void *data, size_t size, const void *context);
    /* The nanoseconds that this thread has slept inside the runtime, mostly for a slow host. */
    uint64_t (*time_stalled)(void);
    /* False if the program's seccomp filter forbids timers, signal stacks or thread clocks. Else
     * `stop` is called just before it installs one that does, and is told whether a handler will
     * still be able to return. There is one such function at a time. */
    bool (*begin_sampling)(void (*stop)(bool handlers_can_return));
    /* Zeroed memory for good, which is never locked and which snapshots know as the profiler's; or
     * NULL if the program cannot spare it. Call it with a lock held. */
    void *(*map)(size_t size);
    /* An allocator has mapped this for itself. Snapshots look for pointers only in its live blocks,
     * since the rest is full of stale ones. */
    void (*allocator_mapped)(uint64_t start, uint64_t bytes);
    /* Call before the addresses can be used again, or when they pass to the program. */
    void (*allocator_unmapped)(uint64_t start, uint64_t bytes);
    /* A block was allocated after begin_own. Snapshots still follow the pointers in it. */
    void (*own_allocated)(uint64_t start, uint64_t bytes);
    /* Call before a block is freed that may be one of those. */
    void (*own_freed)(uint64_t start);
    /* As `incomplete`, where the default heap may lack blocks or frees. Snapshots then call nothing
     * lost, since chains of pointers may lead through those. */
    void (*heap_incomplete)(const char *cause);
} yprof_runtime;

/* How many `begin_own` are open on this thread. Only a preloaded library can link to it. */
extern __thread unsigned yprof_own_depth __attribute__((tls_model("initial-exec")));

/* The runtime, or NULL if the program runs alone. Look it up once. */
static inline const yprof_runtime *yprof_runtime_find(void)
{
    void *const global_scope = NULL; /* RTLD_DEFAULT, which needs _GNU_SOURCE */
    return (const yprof_runtime *)dlsym(global_scope, YPROF_RUNTIME_SYMBOL);
}

#endif
