/* Lets threads that each work on a chunk go through a stage one at a time, in the chunks' order. A
 * thread waits only for earlier chunks, so none can deadlock. */
#ifndef CORE_QUERY_TURNS_H
#define CORE_QUERY_TURNS_H

#include <yprof/plugin.h>

typedef struct turns turns;

turns *turns_new(size_t stages, size_t chunks);
/* Gives the error of the first chunk that failed, as one thread would have, and then false. */
bool turns_close(turns *self, yprof_error *error);

/* The next chunk to work on. False if none is left, or one has failed. */
bool turns_claim(turns *self, size_t *chunk);
/* Until all earlier chunks have left the stage. False if one of them has failed. */
bool turns_wait(turns *self, size_t stage, size_t chunk, yprof_error *error);
/* A chunk leaves every stage, also one that it did not wait for, unless it fails. */
void turns_leave(turns *self, size_t stage, size_t chunk);
void turns_fail(turns *self, size_t chunk, const yprof_error *error);

#endif
