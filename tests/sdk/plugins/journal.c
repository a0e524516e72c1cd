/* A store that appends its chunks to a file, where the last of each key counts. */
#include <stdlib.h>

#include "common.h"

typedef struct journal {
    const char *path;
    bool overwrite;
    FILE *file;
} journal;

typedef struct entry {
    yprof_chunk chunk;
    struct entry *earlier;
    char data[];
} entry;

static bool create(void *state, yprof_error *error)
{
    journal *self = state;
    self->file = fopen(self->path, self->overwrite ? "we" : "wxe");
    return self->file || yprof_fail(error, "cannot create %s", self->path);
}

static bool put(void *state, const yprof_chunk *chunk, yprof_error *error)
{
    FILE *file = ((journal *)state)->file;
    return (fwrite(chunk, sizeof *chunk, 1, file) == 1 &&
            fwrite(chunk->data, 1, chunk->size, file) == chunk->size) ||
           yprof_fail(error, "cannot write");
}

static bool commit(void *state, yprof_error *error)
{
    return fflush(((journal *)state)->file) == 0 || yprof_fail(error, "cannot write");
}

static void *snapshot(void *state, yprof_error *error)
{
    FILE *file = fopen(((journal *)state)->path, "re");
    entry *latest = NULL;
    for (yprof_chunk chunk; file && fread(&chunk, sizeof chunk, 1, file) == 1;) {
        entry *added = malloc(sizeof *added + chunk.size);
        *added = (entry){{chunk.key, added->data}, latest};
        added->chunk.size = fread(added->data, 1, chunk.size, file);
        latest = added;
    }
    if (file)
        fclose(file);
    yprof_fail(error, "no journal");
    return latest;
}

static const entry *find(const entry *latest, yprof_key key)
{
    while (latest && memcmp(&latest->chunk.key, &key, sizeof key) != 0)
        latest = latest->earlier;
    return latest;
}

static bool get(void *latest, yprof_chunk *chunk, yprof_error *error)
{
    const entry *found = find(latest, chunk->key);
    if (found)
        *chunk = found->chunk;
    return found || yprof_fail(error, "no such chunk");
}

static bool list(void *latest, yprof_chunk_fn *visit, void *context, yprof_error *error)
{
    for (const entry *each = latest; each; each = each->earlier)
        if (find(latest, each->chunk.key) == each && !visit(context, &each->chunk, error))
            return false;
    return true;
}

static void release(void *latest)
{
    while (latest) {
        entry *earlier = ((entry *)latest)->earlier;
        free(latest);
        latest = earlier;
    }
}

static void close_file(void *state)
{
    const journal *self = state;
    if (self->file)
        fclose(self->file);
}

static const yprof_option options[] = {
    {"path", YPROF_OPT_TEXT, NULL, offsetof(journal, path)},
    {"overwrite", YPROF_OPT_BOOL, NULL, offsetof(journal, overwrite)},
    {0}};
static const yprof_store store = {sizeof store, create, put,  commit, NULL,
                                  snapshot,     get,    list, release};

ENTRY("journal", journal, .options = options, .close = close_file, .store = &store);
