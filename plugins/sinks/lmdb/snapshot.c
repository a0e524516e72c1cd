#include "snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "header.h"
#include "keys.h"
#include "pins.h"
#include "view.h"

typedef struct chunk_copy {
    bool found;
    yprof_key key;
    chunk_bytes bytes;
} chunk_copy;

typedef struct snapshot {
    view view;
    writer_kind writer; /* when it was opened */
    chunk_copy current;
    /* A writer that does not pin replaces only the last chunk of a stream. So those are copied at
     * the start, and the others are the same in any later commit. By descending key. */
    YPROF_ARRAY(chunk_copy) tails;
} snapshot;

static uint64_t commits_since_view(const snapshot *self)
{
    header now;
    yprof_error ignored;
    return header_read(&now, self->view.fd, &ignored)
               ? header_latest(&now)->commit - self->view.commit
               : 0;
}

/* Without a pin, the pages of a commit are safe until the second one after it is done. */
static bool is_overtaken(const snapshot *self)
{
    return self->writer == WRITER_NOT_PINNING && commits_since_view(self) > 1;
}

/* A turn is repeated only if a commit falls within its few microseconds. */
static bool begin(snapshot *self, yprof_error *error)
{
    do {
        if (!view_begin(&self->view, error))
            return false;
        const int failure =
            self->writer == WRITER_PINNING ? pins_request(self->view.fd, self->view.commit) : 0;
        if (failure)
            return yprof_fail(error, "lock it: %s", strerror(failure));
    } while (self->writer != WRITER_NONE && commits_since_view(self) > 0);
    return true;
}

static bool copy_chunk(view *from, view_seek seek, yprof_key key, chunk_copy *copy,
                       yprof_error *error)
{
    chunk_extent extent;
    const bool ok = view_find(from, seek, key, &extent, error) &&
                    (!extent.found || view_read(from, &extent, &copy->bytes, error));
    copy->found = ok && extent.found;
    copy->key = extent.key;
    return ok;
}

static void release_tails(snapshot *self)
{
    YPROF_EACH (tail, &self->tails)
        YPROF_RELEASE(&tail->bytes);
    YPROF_RELEASE(&self->tails);
}

static bool copy_tails(snapshot *self, yprof_error *error)
{
    release_tails(self);
    for (yprof_key above = {UINT64_MAX, UINT64_MAX};;) {
        chunk_copy tail = {0};
        const bool ok = copy_chunk(&self->view, SEEK_BEFORE_KEY, above, &tail, error);
        if (!tail.found) {
            YPROF_RELEASE(&tail.bytes);
            return ok;
        }
        YPROF_PUSH(&self->tails, tail);
        above = (yprof_key){tail.key.stream, 0};
    }
}

static bool load(snapshot *self, int store, yprof_error *error)
{
    /* First the writer, since without one the header can no longer change. */
    self->writer = pins_writer(store);
    header head;
    if (!header_read(&head, store, error) ||
        (self->writer == WRITER_NONE && !header_check_whole(&head, error)))
        return false;
    if (header_latest(&head)->commit == 0)
        return yprof_fail(error, "it holds no yprof trace%s", self->writer ? " yet" : "");
    return view_open(&self->view, store, error);
}

static bool begin_with_tails(snapshot *self, yprof_error *error)
{
    bool ok = false;
    do
        ok = begin(self, error) && (self->writer != WRITER_NOT_PINNING || copy_tails(self, error));
    while (self->view.cursor && is_overtaken(self));
    return ok;
}

void *snapshot_open(const char *path, yprof_error *error)
{
    const int store = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (store < 0) {
        yprof_fail(error, "%m");
        return NULL;
    }
    snapshot *self = YPROF_NEW(snapshot, 1);
    const bool loaded = load(self, store, error);
    close(store);
    if (loaded && begin_with_tails(self, error))
        return self;
    snapshot_release(self);
    return NULL;
}

/* Into `current`. */
static bool fetch(snapshot *self, yprof_key key, yprof_error *error)
{
    bool ok = copy_chunk(&self->view, SEEK_KEY, key, &self->current, error);
    while (is_overtaken(self)) {
        self->current.found = false;
        if (!begin(self, error))
            return false;
        ok = copy_chunk(&self->view, SEEK_KEY, key, &self->current, error);
    }
    if (self->writer != WRITER_PINNING || !pins_revoked(self->view.fd, self->view.commit))
        return ok;
    self->current.found = false;
    return yprof_fail(error, "it was open for so long that the recording needed the space back; "
                             "the store is sound, so read it again");
}

static int by_descending_stream(const void *stream, const void *tail)
{
    const yprof_key other = {((const chunk_copy *)tail)->key.stream};
    return compare_keys(other, (yprof_key){*(const uint64_t *)stream});
}

/* What the snapshot has for a key that was fetched: NULL if the chunk is younger. */
static const chunk_copy *as_opened(const snapshot *self, const chunk_copy *fetched)
{
    if (self->writer != WRITER_NOT_PINNING)
        return fetched;
    const chunk_copy *tail = self->tails.count
                                 ? bsearch(&fetched->key.stream, self->tails.items,
                                           self->tails.count, sizeof *tail, by_descending_stream)
                                 : NULL;
    if (!tail || fetched->key.index > tail->key.index)
        return NULL;
    return fetched->key.index == tail->key.index ? tail : fetched;
}

bool snapshot_get(void *handle, yprof_chunk *chunk, yprof_error *error)
{
    snapshot *self = handle;
    const bool fetched = self->current.found && compare_keys(self->current.key, chunk->key) == 0;
    if (!fetched && !fetch(self, chunk->key, error))
        return false;
    const chunk_copy *copy = self->current.found ? as_opened(self, &self->current) : NULL;
    if (!copy && !chunk->key.stream && !chunk->key.index)
        return yprof_fail(error, "it holds no yprof trace");
    if (!copy)
        return yprof_fail(
            error, "the store is damaged: chunk %" PRIu64 " of stream %" PRIu64 " is missing",
            chunk->key.index, chunk->key.stream);
    *chunk = (yprof_chunk){copy->key, copy->bytes.items, copy->bytes.count};
    return true;
}

bool snapshot_list(void *handle, yprof_chunk_fn *visit, void *context, yprof_error *error)
{
    snapshot *self = handle;
    YPROF_ARRAY(yprof_key) keys = {0};
    chunk_extent at = {true, {UINT64_MAX, UINT64_MAX}};
    bool ok = true;
    for (yprof_key above = at.key;
         ok && (ok = view_find(&self->view, SEEK_BEFORE_KEY, above, &at, error)) && at.found;
         above = at.key) {
        ok = compare_keys(at.key, above) < 0 ||
             yprof_fail(error, "the store is damaged: its index is broken");
        YPROF_PUSH(&keys, at.key);
    }
    while (ok && keys.count) {
        yprof_chunk chunk = {keys.items[--keys.count]};
        ok = snapshot_get(self, &chunk, error) && visit(context, &chunk, error);
    }
    YPROF_RELEASE(&keys);
    return ok;
}

void snapshot_release(void *handle)
{
    snapshot *self = handle;
    view_close(&self->view);
    release_tails(self);
    YPROF_RELEASE(&self->current.bytes);
    free(self);
}
