/* A running process, as far as the host must know it before the runtime is inside. */
#ifndef CORE_PROGRAM_ATTACH_TARGET_H
#define CORE_PROGRAM_ATTACH_TARGET_H

#include <elfutils/libdwfl.h>
#include <yprof/error.h>
#include <yprof/support/array.h>

typedef enum code_kind {
    CODE_PROGRAM,
    CODE_LIBC,         /* or ours, which stands in for some of its functions */
    CODE_LOCKING,      /* it may hold a lock that dlopen or the runtime needs */
    CODE_MAY_ALLOCATE, /* an executable with an allocator inside, but no names to tell it by */
} code_kind;

typedef struct code_range {
    uint64_t start, end;
    code_kind kind;
} code_range;

typedef struct target {
    pid_t pid;
    pid_t living; /* a thread of it; the first may have ended */
    int memory;   /* it reads and writes nothing once the process has called exec */
    Dwfl *modules;
    YPROF_ARRAY(code_range) ranges; /* all code but CODE_PROGRAM */

    bool lacks_libc;
    struct {
        uint64_t errno_location, dlopen, dlsym, dlerror, snprintf, syscall, setcancelstate;
    } libc;
    code_range loader_state; /* the variable that holds the loader's locks */
    uint64_t spare_code;     /* executable bytes that nothing uses */
} target;

/* Reads the modules, and finds `spare_size` bytes for `spare_code`. Close it even if this fails. */
bool target_open(target *self, pid_t pid, size_t spare_size, yprof_error *error);
void target_close(target *self);

code_kind target_code_kind(const target *self, uint64_t address);

typedef enum library_state { LIBRARY_MISSING, LIBRARY_LOADED, LIBRARY_DIFFERS } library_state;

/* Whether it has a library of the same name as the host's at `path`, and of the same build. */
library_state target_library(const target *self, const char *path);

bool target_read(const target *self, uint64_t address, void *bytes, size_t size);
bool target_write(const target *self, uint64_t address, const void *bytes, size_t size);

#endif
