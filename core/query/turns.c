#include "query/turns.h"

#include <pthread.h>
#include <yprof/support/memory.h>

struct turns {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t chunks, claimed;
    size_t *next; /* by stage: the first chunk that has not left it */
    bool *left;   /* by stage, then by chunk */
    size_t failed;
    yprof_error error;
};

turns *turns_new(size_t stages, size_t chunks)
{
    turns *self = YPROF_NEW(turns, 1);
    *self = (turns){PTHREAD_MUTEX_INITIALIZER,
                    PTHREAD_COND_INITIALIZER,
                    chunks,
                    .next = YPROF_NEW(size_t, stages),
                    .left = YPROF_NEW(bool, stages *chunks),
                    .failed = SIZE_MAX};
    return self;
}

bool turns_close(turns *self, yprof_error *error)
{
    const bool ok = self->failed == SIZE_MAX;
    if (!ok)
        *error = self->error;
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self->next);
    free(self->left);
    free(self);
    return ok;
}

bool turns_claim(turns *self, size_t *chunk)
{
    pthread_mutex_lock(&self->lock);
    const bool ok = self->claimed < self->chunks && self->failed == SIZE_MAX;
    if (ok)
        *chunk = self->claimed++;
    pthread_mutex_unlock(&self->lock);
    return ok;
}

bool turns_wait(turns *self, size_t stage, size_t chunk, yprof_error *error)
{
    pthread_mutex_lock(&self->lock);
    while (self->next[stage] < chunk && self->failed > chunk)
        pthread_cond_wait(&self->changed, &self->lock);
    const bool ok = self->failed > chunk;
    if (!ok)
        *error = self->error;
    pthread_mutex_unlock(&self->lock);
    return ok;
}

void turns_leave(turns *self, size_t stage, size_t chunk)
{
    bool *left = self->left + stage * self->chunks;
    pthread_mutex_lock(&self->lock);
    left[chunk] = true;
    const bool was_next = self->next[stage] == chunk;
    while (self->next[stage] < self->chunks && left[self->next[stage]])
        self->next[stage]++;
    pthread_mutex_unlock(&self->lock);
    if (was_next)
        pthread_cond_broadcast(&self->changed);
}

void turns_fail(turns *self, size_t chunk, const yprof_error *error)
{
    pthread_mutex_lock(&self->lock);
    if (chunk < self->failed) {
        self->failed = chunk;
        self->error = *error;
    }
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->changed);
}
