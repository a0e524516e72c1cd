/* Writes the notes that tell the host what a module is. */
#ifndef CORE_RUNTIME_UNWIND_MODULE_NOTES_H
#define CORE_RUNTIME_UNWIND_MODULE_NOTES_H

#include "protocol/note.h"
#include "runtime/unwind/unwind.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

#define UNWIND_SHARED extern __attribute__((visibility("hidden")))

UNWIND_SHARED unwind_note_fn *unwind_send_note;

/* By is_system_path. */
typedef enum module_kind { MODULE_NONE, MODULE_SYSTEM, MODULE_USER } module_kind;

enum { WORD = sizeof(uintptr_t) };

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
    return (void *)address;
}

/* What an entry of the module's dynamic section points to, or NULL. */
const void *dynamic_table(const struct link_map *map, ElfW(Sxword) tag);

/* Fills in what the module's memory tells, which is all but the stamp. */
void identify_module(const struct dl_find_object *found, module_note *note);

/* The same, with the stamp and the path. False if the file is gone. */
bool locate_module(const struct dl_find_object *found, note_buffer *buffer);

typedef struct loaded_segment {
    uintptr_t start, end;
} loaded_segment;

/* The readable segment that holds the address; zeros if there is none. */
loaded_segment module_segment(const struct dl_find_object *found, uintptr_t address);
/* Whether the address lies in what the loader makes read-only once it has relocated it. */
bool module_is_constant(const struct dl_find_object *found, uintptr_t address);
/* Where the start of its file is mapped, or 0. */
uintptr_t module_header(const struct dl_find_object *found);

/* The module must stay loaded meanwhile. It is `inherited` if a process that this one was forked
 * from has described it. */
module_kind describe_module(const struct dl_find_object *found, bool inherited,
                            note_buffer *buffer);

#endif
