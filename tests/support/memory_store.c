#include "support/memory_store.h"

#include <yprof/support/intern.h>

typedef struct memory_store {
    memory_store_options options;
    memory_store_counts counts;
    yprof_interner keys;
    YPROF_ARRAY(yprof_chunk) chunks; /* by key; `data` is NULL once it is removed */
    yprof_map stream_ends;           /* the highest index + 1 */
    uint64_t taken;                  /* of the limit; like a file, it never shrinks */
    uint64_t pending;
    uint64_t committed_bytes;
} memory_store;

static uint64_t room(void *self)
{
    const memory_store *memory = self;
    const uint64_t limit = memory->options.limit;
    return limit ? limit - memory->taken - memory->pending : UINT64_MAX;
}

static bool charge(memory_store *memory, size_t bytes, yprof_error *error)
{
    if (bytes + YPROF_STORE_CALL_COST > room(memory))
        return yprof_fail(error, "no space for %zu bytes", bytes);
    memory->taken += bytes;
    memory->pending += YPROF_STORE_CALL_COST;
    return true;
}

static yprof_chunk *find(memory_store *memory, yprof_key key)
{
    const uint32_t id = yprof_intern_find(&memory->keys, &key, sizeof key);
    return id != YPROF_NOT_INTERNED && memory->chunks.items[id].data ? &memory->chunks.items[id]
                                                                     : NULL;
}

static void drop(memory_store *memory, yprof_chunk *chunk)
{
    memory->counts.size -= chunk->size;
    memory->counts.chunks -= chunk->data != NULL;
    free((void *)chunk->data);
    *chunk = (yprof_chunk){0};
}

static bool put(void *self, const yprof_chunk *chunk, yprof_error *error)
{
    memory_store *memory = self;
    uint64_t *end = yprof_map_slot(&memory->stream_ends, chunk->key.stream);
    if (memory->options.append_only && chunk->key.index != *end && chunk->key.index + 1 != *end)
        return yprof_fail(error, "a chunk is neither the last of its stream nor the next");
    *end = chunk->key.index + 1;
    if (!charge(memory, chunk->size, error))
        return false;
    const uint32_t id = yprof_intern(&memory->keys, &chunk->key, sizeof chunk->key);
    YPROF_RESIZE(&memory->chunks, memory->keys.entries.count);
    drop(memory, &memory->chunks.items[id]);
    void *copy = memcpy(yprof_reallocate(NULL, chunk->size, 1), chunk->data, chunk->size);
    memory->chunks.items[id] = (yprof_chunk){chunk->key, copy, chunk->size};
    memory->counts.size += chunk->size;
    memory->counts.bytes_put += chunk->size;
    memory->counts.chunks++;
    memory->counts.puts++;
    return true;
}

static bool remove_chunk(void *self, yprof_key key, yprof_error *error)
{
    yprof_chunk *chunk = find(self, key);
    if (!chunk)
        return yprof_fail(error, "no such chunk to remove");
    drop(self, chunk);
    return charge(self, 0, error);
}

static bool commit(void *self, yprof_error *error)
{
    memory_store *memory = self;
    if (!charge(memory, 0, error))
        return false;
    memory->pending = 0;
    memory_store_counts *counts = &memory->counts;
    counts->largest_commit =
        YPROF_MAX(counts->largest_commit, counts->bytes_put - memory->committed_bytes);
    memory->committed_bytes = counts->bytes_put;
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
    const yprof_chunk *found = find(memory, chunk->key);
    if (memory->counts.read_error || !found)
        return yprof_fail(error, "%s", memory->counts.read_error ?: "no such chunk");
    *chunk = *found;
    memory->counts.bytes_read += chunk->size;
    return true;
}

static void release(void *self)
{
    (void)self;
}

store memory_store_with(memory_store_options options)
{
    static const yprof_store append_only = {sizeof append_only, NULL, put,  commit, room,
                                            snapshot,           get,  NULL, release};
    static const yprof_store whole = {sizeof whole, NULL, put,  commit,  room,
                                      snapshot,     get,  NULL, release, remove_chunk};
    memory_store *memory = YPROF_NEW(memory_store, 1);
    memory->options = options;
    return (store){options.append_only ? &append_only : &whole, memory};
}

store memory_store_new(void)
{
    return memory_store_with((memory_store_options){0});
}

void memory_store_free(store target)
{
    memory_store *memory = target.self;
    YPROF_EACH (chunk, &memory->chunks)
        free((void *)chunk->data);
    YPROF_RELEASE(&memory->chunks);
    yprof_interner_release(&memory->keys);
    yprof_map_release(&memory->stream_ends);
    free(memory);
}

memory_store_counts *memory_store_counted(store target)
{
    return &((memory_store *)target.self)->counts;
}
