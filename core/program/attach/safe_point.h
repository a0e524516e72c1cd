/* Tells whether a stopped thread can call dlopen: it must not be inside the allocator or the
 * loader, whose locks and half-made changes it would meet. */
#ifndef CORE_PROGRAM_ATTACH_SAFE_POINT_H
#define CORE_PROGRAM_ATTACH_SAFE_POINT_H

#include "program/attach/target.h"
#include "program/stopped_threads.h"

bool at_safe_point(const target *process, const stopped_thread *thread);

/* Whether the stop woke the thread from a system call, which is to be restarted. */
bool was_asleep(const struct user_regs_struct *registers);

/* Whether some thread holds one of the loader's locks, and has for the last millisecond. It may be
 * waiting for the very thread that would then wait for it. With `only_asleep`, one that is running
 * does not count: a program may open libraries all the time. */
bool loader_is_held(const target *process, bool only_asleep);

#endif
