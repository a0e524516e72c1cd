#ifndef TESTS_FRAMES_STALLS_NAMED_H
#define TESTS_FRAMES_STALLS_NAMED_H

#include "support/stored.h"

/* The row of a frame of t.yprof in slowest-frames. On a busy machine others may be slower. */
json_t *explained_frame(int frame);
/* Fails unless each hitch of stalls.c, recorded in t.yprof, has its own cause. */
void assert_stalls_named(void);

#endif
