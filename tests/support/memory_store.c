#include "support/memory_store.h"

#include <yprof/support/intern.h>

typedef struct memory_store {
    yprof_interner keys;
    YPROF_ARRAY(yprof_chunk) chunks;
} memory_store;

static bool put(void *self, const yprof_chunk *chunk, yprof_error *error)
{
    (void)error;
    memory_store *memory = self;
    const uint32_t id = yprof_intern(&memory->keys, &chunk->key, sizeof chunk->key);
    YPROF_RESIZE(&memory->chunks, memory->keys.entries.count);
    void *copy = yprof_reallocate((void *)memory->chunks.items[id].data, chunk->size, 1);
    memory->chunks.items[id] = *chunk;
    memory->chunks.items[id].data = memcpy(copy, chunk->data, chunk->size);
    return true;
}

static bool commit(void *self, yprof_error *error)
{
    (void)self, (void)error;
    return true;
}

static void *snapshot(void *self, yprof_error *error)
{
    (void)error;
    return self;
}

static bool get(void *self, yprof_chunk *chunk, yprof_error *error)
{
    memory_store *memory = self;
    const uint32_t id = yprof_intern_find(&memory->keys, &chunk->key, sizeof chunk->key);
    if (id == YPROF_NOT_INTERNED)
        return yprof_fail(error, "no such chunk");
    *chunk = memory->chunks.items[id];
    return true;
}

static bool list(void *self, yprof_chunk_fn *visit, void *context, yprof_error *error)
{
    memory_store *memory = self;
    YPROF_EACH (chunk, &memory->chunks)
        if (!visit(context, chunk, error))
            return false;
    return true;
}

static void release(void *self)
{
    (void)self;
}

store memory_store_new(void)
{
    static const yprof_store calls = {.size = sizeof calls,
                                      .put = put,
                                      .commit = commit,
                                      .snapshot = snapshot,
                                      .get = get,
                                      .list = list,
                                      .release = release};
    return (store){&calls, YPROF_NEW(memory_store, 1)};
}

void memory_store_free(store target)
{
    memory_store *memory = target.self;
    YPROF_EACH (chunk, &memory->chunks)
        free((void *)chunk->data);
    YPROF_RELEASE(&memory->chunks);
    yprof_interner_release(&memory->keys);
    free(memory);
}
