/* What the unwinder and the host's symbols agree on: the pseudo-frames, and the notes that describe
 * mapped code. Any other frame is an address inside its instruction, plus one. */
#ifndef CORE_PROTOCOL_NOTE_H
#define CORE_PROTOCOL_NOTE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FRAME_TRUNCATED = 1, /* stands for outer frames that are missing */
    FRAME_SIGNAL,        /* between a handler and the code that it interrupted */
    PSEUDO_FRAMES_END,
};

/* Added to a frame whose code belongs to no module. */
#define FRAME_GENERATED ((uint64_t)1 << 63)

enum {
    UNWIND_MAX_FRAMES = 16384, /* with the outermost one that marks a cut */
    UNWIND_MAX_NOTE = 16384,
};

/* A stack keeps some outer frames of the thread's previous one, and adds others. If it comes with a
 * number, then later that number alone stands for it: with STACK_BY_NUMBER in place of the count,
 * and no effect on what is the previous stack. A number can be given anew. */
enum { STACK_BY_NUMBER = UINT16_MAX, STACK_NUMBER_SHIFT = 16 };

static inline uint32_t stack_detail(uint32_t kept, uint32_t number)
{
    return kept | number << STACK_NUMBER_SHIFT;
}

/* NOTE_GENERATED is only its kind. An image sends it before its first generated frame and, if it
 * had one, as it exits. It waits both times, so that the host finds its perf map while it lives. */
enum { NOTE_MODULE = 1, NOTE_EXPORTS, NOTE_CALL, NOTE_GENERATED };
enum { BUILD_ID_MAX = 64 };

/* Identifies one version of a file that has no build id. All zero if the file is gone. */
typedef struct file_stamp {
    uint64_t inode, size, modified;
} file_stamp;

typedef struct module_identity {
    file_stamp stamp; /* all zero where there is a build id */
    /* Its ctime, which tells apart builds with one stamp. A rename changes it too, so files are
     * not matched by it. */
    uint64_t changed;
    uint32_t is_program;
    uint32_t build_id_size;
    uint8_t build_id[BUILD_ID_MAX];
} module_identity;

/* A module now lies at these addresses, in place of any other. Its path follows, with a NUL. */
typedef struct module_note {
    uint64_t kind;
    uint64_t start, end;
    uint64_t first_segment_end;
    uint64_t bias; /* an address in memory minus the same one in the file */
    module_identity identity;
} module_note;

/* Functions that the module at `start` exports, for when the host cannot get at its file. Each is
 * an unaligned exported_function and its name, with a NUL. */
typedef struct exports_note {
    uint64_t kind;
    uint64_t start;
} exports_note;

typedef struct exported_function {
    uint64_t address, size;
} exported_function;

typedef enum call_kind { CALL_OTHER, CALL_POINTER, CALL_POINTER_TO_HOOK } call_kind;

/* A function that ends by jumping to another leaves no frame. But where a frame's call leads to one
 * function and the next frame inward lies in another, the first is known to be missing. */
typedef struct call_note {
    uint64_t kind;
    uint64_t frame;
    uint64_t function; /* where the frame's function starts; 0 if that is not known */
    uint64_t callee;   /* where the function that it calls starts, in a non-system module; or 0 */
    uint64_t how;      /* a call_kind */
} call_note;

static inline file_stamp file_stamp_of(const struct stat *status)
{
    const uint64_t seconds = (uint64_t)status->st_mtim.tv_sec;
    return (file_stamp){status->st_ino, (uint64_t)status->st_size,
                        seconds * 1000000000U + (uint64_t)status->st_mtim.tv_nsec};
}

static inline void identify_by_stamp(module_identity *identity, const struct stat *status)
{
    identity->stamp = file_stamp_of(status);
    identity->changed =
        (uint64_t)status->st_ctim.tv_sec * 1000000000U + (uint64_t)status->st_ctim.tv_nsec;
}

/* The package manager's files, which are rarely removed and never rewritten in place. */
static inline bool is_system_path(const char *path)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/libexec/", "/bin/", "/sbin/", NULL};
    const size_t skipped = strncmp(path, "/usr/", strlen("/usr/")) == 0 ? strlen("/usr") : 0;
    for (const char *const *folder = folders; *folder; folder++)
        if (strncmp(path + skipped, *folder, strlen(*folder)) == 0)
            return true;
    return false;
}

#endif
