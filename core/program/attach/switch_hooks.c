/* Applies and removes a running process's patches. */
#include "program/attach/attach.h"

#ifdef __x86_64__

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/uio.h>
#include <unistd.h>
#include <yprof/support/map.h>

#include "hooks/remote_patches.h"
#include "program/procfs.h"
#include "program/stopped_threads.h"
#include "protocol/attach.h"
#include "protocol/ticks.h"

/* In nanoseconds. */
#define TOTAL_TIME 5000000000ULL

enum { SCANNED_STACK = 32768 };

typedef struct hook_switch {
    pid_t pid;
    uint64_t state;
    bool apply;
    bool may_pass; /* the failure */
} hook_switch;

/* The places inside the patched bytes, each with the same place in the moved instructions. */
typedef struct moves {
    yprof_map places;
    uint64_t lowest, highest;
} moves;

static moves find_moves(const remote_patches *patches)
{
    moves found = {.lowest = UINT64_MAX};
    YPROF_EACH (patch, &patches->patches) {
        for (uint64_t pc = patch->stub.entry + 1; pc < patch->stub.entry + JUMP_SIZE; pc++) {
            const uint64_t moved = remote_patches_safe_pc(patches, pc);
            if (moved == pc)
                continue;
            *yprof_map_slot(&found.places, pc) = moved;
            found.lowest = YPROF_MIN(found.lowest, pc);
            found.highest = YPROF_MAX(found.highest, pc);
        }
    }
    return found;
}

static uint64_t moved_place(const moves *all, uint64_t pc)
{
    return pc >= all->lowest && pc <= all->highest ? yprof_map_get(&all->places, pc) : 0;
}

/* A thread in a signal handler has the place that it returns to on its stack. */
static bool move_thread(const remote_patches *patches, const moves *all, stopped_thread *thread)
{
    const int memory = patches->memory;
    static uint64_t words[SCANNED_STACK / 8];
    const uint64_t top = thread->registers.rsp & ~(uint64_t)7;
    /* Unlike a read of `memory`, this ends at the next stack's guard page. */
    const ssize_t count = process_vm_readv(thread->tid, &(struct iovec){words, sizeof words}, 1,
                                           &(struct iovec){(void *)top, sizeof words}, 1, 0) /
                          8;
    for (ssize_t i = 0; i < count; i++) {
        const uint64_t moved = moved_place(all, words[i]);
        if (moved && pwrite(memory, &moved, sizeof moved, (off_t)top + i * 8) != sizeof moved)
            return false;
    }
    const uint64_t pc = thread->registers.rip;
    thread->registers.rip = remote_patches_safe_pc(patches, pc);
    return thread->registers.rip == pc || thread_set_registers(thread);
}

static bool move_and_apply(const remote_patches *patches, stopped_threads *threads,
                           yprof_error *error)
{
    moves all = find_moves(patches);
    bool moved = true;
    YPROF_EACH (thread, threads)
        moved = moved && move_thread(patches, &all, thread);
    yprof_map_release(&all.places);
    return moved ? remote_patches_apply(patches, error)
                 : yprof_fail(error, "cannot move a thread: %s", strerror(errno));
}

static bool switch_stopped(const hook_switch *self, int memory, stopped_threads *threads,
                           yprof_error *error)
{
    hook_state state;
    if (pread(memory, &state, sizeof state, (off_t)self->state) != sizeof state ||
        state.address != self->state)
        return !self->apply || yprof_fail(error, "it began to run another program; try again");
    const uint32_t stage = self->apply ? HOOKS_APPLIED : HOOKS_REMOVED;
    remote_patches patches;
    const bool done = remote_patches_read(&patches, memory, state.stubs, error) &&
                      (self->apply ? move_and_apply(&patches, threads, error)
                                   : remote_patches_remove(&patches, error));
    remote_patches_release(&patches);
    return done && (pwrite(memory, &stage, sizeof stage,
                           (off_t)(self->state + offsetof(hook_state, stage))) > 0 ||
                    yprof_fail(error, "cannot write its memory: %s", strerror(errno)));
}

static bool switch_hooks(void *context, yprof_error *error)
{
    hook_switch *self = context;
    stopped_threads threads = {0};
    const int memory = procfs_open(procfs_living_thread(self->pid), "mem", O_RDWR);
    const bool stopped = memory >= 0 && threads_stop(&threads, self->pid);
    const bool ended = !stopped && (errno == ESRCH || errno == ENOENT);
    self->may_pass = !stopped && memory >= 0 && !ended;
    bool done = false;
    if (stopped)
        done = switch_stopped(self, memory, &threads, error);
    else if (ended)
        done = !self->apply || yprof_fail(error, "it has ended");
    else
        yprof_fail(error, "cannot stop its threads: %s", strerror(errno));
    threads_resume(&threads);
    if (memory >= 0)
        close(memory);
    return done;
}

/* The others run on between tries, while a thread waits for a disk or for a child of vfork, or has
 * another tracer. */
bool attach_switch_hooks(pid_t pid, uint64_t state, bool apply, yprof_error *error)
{
    hook_switch request = {pid, state, apply};
    const uint64_t end = monotonic_now() + TOTAL_TIME;
    while (!run_in_tracer(switch_hooks, &request, sizeof request, NULL, error)) {
        if (!request.may_pass || monotonic_now() > end)
            return false;
        usleep(100000);
    }
    return true;
}

#endif
