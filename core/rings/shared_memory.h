/* The memory that the host shares with the program. It has no name in any file system, so nobody
 * else can open it, nothing is left behind, and the size of /dev/shm does not matter. */
#ifndef CORE_RINGS_SHARED_MEMORY_H
#define CORE_RINGS_SHARED_MEMORY_H

#include <uv.h>
#include <yprof/error.h>

#include "protocol/shared_layout.h"

/* What all images share, and a thread that passes their futex wake-ups on to the loop. */
typedef struct session_memory {
    shared_session *shared; /* NULL unless it is open */
    size_t size;
    int file;
    uv_async_t *wake;
    pthread_t wakeup_thread;
} session_memory;

/* `settings` is as in shared_session. Open and close on one thread: writers give up if it dies. */
bool session_memory_open(session_memory *self, const char *settings, size_t size, uv_async_t *wake,
                         yprof_error *error);
/* Tells every writer that recording has stopped. */
void session_memory_close(session_memory *self);

typedef struct image_memory {
    shared_image *image;     /* IMAGE_MAPPING bytes */
    shared_ring *first_ring; /* at its largest size */
} image_memory;

/* Maps a new file, which nobody can shrink. The caller closes the file. */
bool image_memory_new(const shared_session *session, image_memory *memory, int *file,
                      yprof_error *error);

#endif
