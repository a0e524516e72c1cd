/* Notices a process that uses CPU time and sends no samples, as one does that takes the signal or
 * starts its threads past the C library. */
#ifndef CPU_SILENCE_H
#define CPU_SILENCE_H

#include <time.h>
#include <yprof/plugin.h>
#include <yprof/support/array.h>
#include <yprof/support/map.h>

typedef struct watched_image {
    uint32_t id;
    clockid_t clock;
    int64_t heard_at; /* its clock at the first poll after its last sample; -1 until that poll */
    int64_t silent;   /* the CPU time from there to the last poll */
} watched_image;

/* Zeroed, it watches none. */
typedef struct silence_watch {
    YPROF_ARRAY(watched_image) images;
    yprof_map positions; /* by id, plus one */
    size_t turn;
} silence_watch;

void silence_add(silence_watch *self, const yprof_image *image);
void silence_break(silence_watch *self, uint32_t image);
void silence_poll(silence_watch *self);
/* Returns the CPU time that the image is known to have used after its last sample. */
int64_t silence_remove(silence_watch *self, uint32_t image);
void silence_release(silence_watch *self);

#endif
