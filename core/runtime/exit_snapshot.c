#include "runtime/exit_snapshot.h"

#include <stdlib.h>

#include "runtime/own_memory.h"
#include "runtime/ring_writer.h"
#include "runtime/unwind/libgcc.h"

static uint32_t images_since_exec;

void snapshots_describe(shared_snapshots *shared)
{
    images_since_exec++;
    shared->own_ranges = (uintptr_t)&own_memory_ranges;
    shared->moving_block = (uintptr_t)&yprof_moving_block - (uintptr_t)__builtin_thread_pointer();
#ifdef __x86_64__
    extern const char resume_transfer_end[] __attribute__((visibility("hidden")));
    shared->resume_transfer = (uintptr_t)resume_transfer_end;
#endif
}

#ifdef __x86_64__

typedef struct exit_search {
    exit_request *request;
    unsigned frames;
    bool passed_exit;
} exit_search;

static bool find_caller_of_exit(void *context, const libgcc_frame *frame)
{
    enum { MAX_FRAMES = 8 };
    static const int callee_saved[] = {3, 6, 12, 13, 14, 15}; /* as DWARF numbers them */
    exit_search *search = context;
    if (!search->passed_exit) {
        search->passed_exit = _Unwind_GetRegionStart(frame->context) == (uintptr_t)exit;
        return ++search->frames < MAX_FRAMES;
    }
    search->request->stack_pointer = frame->sp;
    for (size_t i = 0; i < sizeof callee_saved / sizeof *callee_saved; i++)
        search->request->registers[i] = _Unwind_GetGR(frame->context, callee_saved[i]);
    return false;
}

/* The frames of `exit` have unused slots, where stale pointers would hide leaks. */
static void skip_exit_frames(exit_request *request, const void *caller)
{
    /* A thread that fork left behind may hold libgcc's lock. */
    const bool may_hang = (images_since_exec > 1 && !__libc_single_threaded) || this_thread.depth;
    if (!may_hang && sandbox_allows(CALLS_FUTEX | CALLS_MEMORY))
        libgcc_walk(caller, find_caller_of_exit, &(exit_search){request});
}

#else

static void skip_exit_frames(exit_request *request, const void *caller)
{
    (void)request, (void)caller;
}

#endif

/* A stuck host costs the snapshot, but not the recording, which is whole. */
static exit_stage wait_for_release(process_image *image)
{
    /* The first step is short, since a host that is just going to sleep misses the wake-up. */
    enum { WAKING_STEP = 2000000, STEP = 50000000 };
    atomic_uint *word = &image->shared->snapshots.exit_stage;
    host_silence silence = {0};
    uint32_t stage = 0;
    while ((stage = *word) == EXIT_ASKED || stage == EXIT_QUEUED) {
        if (stage == EXIT_ASKED)
            wake_host();
        const uint64_t step = stage == EXIT_ASKED ? WAKING_STEP : STEP;
        if (!image_still_recorded(image) ||
            host_silence_count(&silence, wait_for_change(word, stage, step)))
            atomic_compare_exchange_strong(word, &stage, EXIT_WITHDRAWN);
    }
    return stage;
}

/* Alone, the process would have ended before they came. But a shell ends its script at Ctrl-C only
 * if the child dies of that too. */
static void drop_signals(const sigset_t *blocked_by_program)
{
    sigset_t dropped;
    sigfillset(&dropped);
    sigdelset(&dropped, SIGINT);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(blocked_by_program, number) == 1)
            sigdelset(&dropped, number);
    while (sigtimedwait(&dropped, NULL, &(struct timespec){0}) > 0) {
    }
}

__attribute__((noinline)) static void ask_and_wait(process_image *image, bool in_handler)
{
    critical_section saved;
    critical_section_enter(&saved);
    atomic_uint *stage = &image->shared->snapshots.exit_stage;
    /* Any other thread that exits meanwhile only waits. */
    const bool asks =
        atomic_compare_exchange_strong(stage, &(uint32_t){EXIT_NOT_ASKED}, EXIT_ASKED);
    if (asks) {
        exit_request request = {(uintptr_t)__builtin_dwarf_cfa(),
                                (uintptr_t)__builtin_thread_pointer(),
                                .had_threads = !__libc_single_threaded};
        if (in_handler)
            skip_exit_frames(&request, YPROF_CALLER);
        yprof_own_depth--; /* or it is dropped, if a signal handler exits from inside a record */
        if (!send_data_record(RECORD_SNAPSHOT, 0, &request, sizeof request, NULL))
            *stage = EXIT_RELEASED;
        yprof_own_depth++;
    }
    if (wait_for_release(image) == EXIT_UNFILTERED && asks && saved.masked)
        drop_signals(&saved.signals);
    critical_section_leave(&saved);
}

__attribute__((noinline)) void snapshot_before_exit(process_image *image, bool in_handler)
{
    /* The program's registers go into this frame, which the host scans with the stack. */
    __builtin_unwind_init();
    if (session->takes_snapshots && image_still_recorded(image))
        ask_and_wait(image, in_handler);
    __asm__ volatile("" ::: "memory"); /* no tail call, which would restore them */
}
