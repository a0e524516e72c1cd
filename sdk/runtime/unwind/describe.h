/* Writes the notes that tell the host what a module is. */
#ifndef RUNTIME_UNWIND_DESCRIBE_H
#define RUNTIME_UNWIND_DESCRIBE_H

#include "note.h"
#include "unwind.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

/* Too large for the stack of a coroutine or a signal handler. */
typedef union note_buffer {
    struct {
        module_note module;
        char path[PATH_MAX];
    };
    exports_note exports;
    char bytes[UNWIND_MAX_NOTE];
} note_buffer;

static inline void *pointer_to(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* The module must stay loaded meanwhile. It is `inherited` if a process that this one was forked
 * from has described it. */
void describe_module(const struct dl_find_object *found, bool inherited, note_buffer *buffer,
                     unwind_note_fn *send);

#endif
