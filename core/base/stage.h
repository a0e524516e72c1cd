/* A stage of a pipeline: a thread that takes jobs from one other, in order. The jobs lie in an
 * array of STAGE_SLOTS that the caller owns. */
#ifndef CORE_BASE_STAGE_H
#define CORE_BASE_STAGE_H

#include <stddef.h>

enum { STAGE_SLOTS = 8 };

typedef struct stage stage;

typedef void stage_fn(void *context, size_t slot);

/* NULL if the system refuses the thread. `name` is the thread's, and must outlive it. */
stage *stage_start(const char *name, stage_fn *work, void *context);
/* Call stage_wait first. It takes NULL. */
void stage_stop(stage *self);

/* The slot of the next job. */
size_t stage_slot(const stage *self);
/* Hands that job over, and waits until another slot is free. */
void stage_submit(stage *self);
/* Until all jobs are done. Any thread may call it while none submits. */
void stage_wait(stage *self);

#endif
