/* Whole stacks without frame pointers, each given by its number or as a change to the thread's
 * previous one. Nothing here calls malloc; the caller keeps errno, blocks re-entry and ignores the
 * mmap calls made. */
#ifndef CORE_RUNTIME_UNWIND_UNWIND_H
#define CORE_RUNTIME_UNWIND_UNWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/note.h"

/* One thread's last stack. */
typedef struct unwinder unwinder;

typedef struct unwind_delta {
    uint32_t detail;        /* a stack_detail: how many frames of the previous stack it keeps */
    uint32_t added;         /* these follow them, */
    const uint64_t *frames; /* innermost first; good until the next capture */
} unwind_delta;

typedef enum unwind_mode {
    UNWIND_FAST,
    UNWIND_SLOW,  /* the portable path alone */
    UNWIND_CHECK, /* both; a difference ends the program with a message */
} unwind_mode;

/* Sends the host a note about mapped code, for address_space_note. It is called inside
 * unwind_capture, and the note is published before any thread uses a frame that needs it. With
 * `wait` it returns once the host has taken the note, or has had ample time to. */
typedef void unwind_note_fn(const void *note, size_t size, bool wait);

/* Once in each image, also after fork, when the host knows no module yet. */
void unwind_start(unwind_mode mode, unwind_note_fn *note);

/* Whether a stack of this image has passed through code that belongs to no module. */
bool unwind_met_generated_code(void);

/* A new one is this many zeroed bytes, of which it touches few. */
size_t unwinder_size(void);
/* Forgets the last stack, as for another thread. */
void unwinder_reset(unwinder *self);
/* Forgets all stacks, after a capture that the host may not have got. */
void unwinder_forget(unwinder *self);

/* `caller` is YPROF_CALLER of a function that is still running on this thread. */
unwind_delta unwind_capture(unwinder *self, const void *caller);

/* The stack of the code that a signal has interrupted on this thread, less the profiler's frames.
 * `context` is the handler's ucontext_t. Empty on other processors than x86-64. */
unwind_delta unwind_interrupted(unwinder *self, const void *context);
/* Whether that code lies in one of the profiler's libraries. */
bool unwind_interrupted_profiler(const void *context);

/* Whether `place` lies in a frame outside `caller`, with no signal handler's frame between them.
 * Where unwind data is missing, the two addresses decide. */
bool unwind_reaches(const void *caller, const void *place);

#endif
