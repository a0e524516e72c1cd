#include "runtime/writer_pool.h"

#include <errno.h>

#include "runtime/own_memory.h"
#include "runtime/waiting.h"

/* Each takes two of the 65,530 mappings that a process may usually have. */
enum { MAX_OWN_WRITERS = 512 };

/* The unwinder follows its writer, in one mapping. */
enum { UNWINDER_OFFSET = 256 };
_Static_assert(sizeof(ring_writer) <= UNWINDER_OFFSET, "the unwinder overlaps its writer");

static size_t writer_size(void)
{
    return UNWINDER_OFFSET + unwinder_size();
}

static bool can_spare(const process_image *image, size_t more)
{
    return memory_can_spare(image->shared->rings * (writer_size() + ring_stride(RING_WORDS)) +
                            more);
}

static bool can_spare_writer(const process_image *image)
{
    return can_spare(image, writer_size() + ring_stride(RING_WORDS));
}

static shared_ring *next_ring(process_image *image)
{
    if (!image->shared->rings)
        return image->first_ring;
    shared_ring *ring = ring_chain_extend(&image->rings, session);
    if (ring)
        keep_from_children(ring, CHAINED_RING_MAPPING);
    return ring;
}

/* Its mutex is locked. */
static ring_writer *make_writer(process_image *image)
{
    ring_writer *self = memory_wiped_on_fork(writer_size());
    if (!self)
        return NULL;
    madvise(self, writer_size(), MADV_NOHUGEPAGE);
    self->ring = next_ring(image);
    if (!self->ring) {
        memory_unmap(self, writer_size());
        return NULL;
    }
    self->chained_ring = image->shared->rings ? self->ring : NULL;
    self->unwinder = (unwinder *)((char *)self + UNWINDER_OFFSET);
    self->mask = RING_WORDS - 1;
    self->counter_trusted = !image->shared->counts_stamps;
    self->image = image;
    lock_new_robust_mutex(&self->owner, PTHREAD_PROCESS_PRIVATE);
    self->next = image->writers;
    image->writers = self;
    image->shared->rings++;
    return self;
}

static bool try_lock(ring_writer *self)
{
    const int result = pthread_mutex_trylock(&self->owner);
    if (result == EOWNERDEAD) {
        pthread_mutex_consistent(&self->owner);
        writer_forget_record(self);
    }
    return result == 0 || result == EOWNERDEAD;
}

static ring_writer *find_own_writer(process_image *image)
{
    if (!image->recording)
        return NULL;
    for (ring_writer *each = image->writers; each; each = each->next)
        if (!each->borrowed && try_lock(each))
            return each;
    const uint32_t count = image->shared->rings;
    const bool affordable = count < MAX_OWN_WRITERS &&
                            count + WRITERS_PER_THREAD < session->max_rings &&
                            can_spare_writer(image);
    return !count || affordable ? make_writer(image) : NULL;
}

/* The first one for each depth is made whatever it costs. */
static void add_shared_writer(process_image *image, uint32_t depth)
{
    shared_writers *pool = &image->shared_writers[depth];
    const bool wanted =
        !pool->count || (pool->count < MAX_SHARED_WRITERS && can_spare_writer(image));
    ring_writer *added = wanted ? make_writer(image) : NULL;
    pool->complete = !added;
    if (!added)
        return;
    added->borrowed = true;
    pthread_mutex_unlock(&added->owner);
    pool->items[pool->count] = added;
    pool->count++;
}

/* A handler never waits for a writer that a thread which it interrupted could hold, since each
 * depth has its own pool. */
static ring_writer *borrow(process_image *image, uint32_t depth)
{
    enum { RETRY_AFTER = 50000 };
    shared_writers *pool = &image->shared_writers[depth];
    while (image->recording) {
        const uint32_t count = pool->count;
        for (uint32_t tried = 0; tried < count; tried++) {
            const uint32_t index = (this_thread.last_borrowed + tried) % count;
            if (try_lock(pool->items[index])) {
                this_thread.last_borrowed = index;
                return pool->items[index];
            }
        }
        if (!pool->complete) {
            critical_section saved;
            image_lock(image, &saved);
            if (pool->count == count)
                add_shared_writer(image, depth);
            image_unlock(image, &saved);
        } else if (count) {
            wait_for_change(&pool->count, count, RETRY_AFTER);
        } else {
            break;
        }
    }
    return NULL;
}

/* The thread may have been named before the hooks were there. */
static bool report_older_name(ring_writer *self)
{
    char name[16] = "";
    const pid_t tid = thread_id(pthread_self());
    if (self->borrowed || tid == self->image->pid || !sandbox_allows(CALLS_USUAL))
        return true;
    const int error = errno;
    pthread_getname_np(pthread_self(), name, sizeof name);
    errno = error;
    const bool inherited = strncmp(name, program_invocation_short_name, sizeof name - 1) == 0;
    return inherited ||
           writer_put_data(self, RECORD_THREAD_NAME, (uint64_t)tid, name, strlen(name), NULL);
}

ring_writer *writer_pool_take(process_image *image, uint32_t depth)
{
    ring_writer *self = NULL;
    if (this_thread.borrows_in != image->shared->pid) {
        critical_section saved;
        image_lock(image, &saved);
        self = find_own_writer(image);
        image_unlock(image, &saved);
        if (!self) {
            this_thread.borrows_in = image->shared->pid;
            this_thread.borrower = ++image->borrowers;
        }
    }
    if (!self)
        self = borrow(image, depth);
    if (!self) {
        image->shared->lost_events += image->recording;
        return NULL;
    }
    this_thread.writers[depth] = self;
    if (self->borrowed && self->borrower == this_thread.borrower)
        return self;
    self->borrower = this_thread.borrower;
    self->error = &errno;
    self->outer_depth = depth;
    unwinder_reset(self->unwinder);
    if (writer_put_data(self, self->borrowed ? RECORD_BORROWER : RECORD_THREAD,
                        (uint64_t)thread_id(pthread_self()), NULL, 0, NULL) &&
        (!attachments || report_older_name(self)))
        return self;
    if (self->borrowed)
        writer_give_back(self);
    return NULL;
}

void writer_give_back(ring_writer *self)
{
    this_thread.writers[self->outer_depth] = NULL;
    pthread_mutex_unlock(&self->owner);
}

void writer_pool_reserve(process_image *image)
{
    ring_writer *own = writer_enter(NULL);
    if (own)
        writer_leave(own);
    critical_section saved;
    image_lock(image, &saved);
    for (uint32_t depth = 0; depth < WRITERS_PER_THREAD; depth++)
        if (!image->shared_writers[depth].count)
            add_shared_writer(image, depth);
    image_unlock(image, &saved);
}

void writer_pool_stop_using_counter(process_image *image)
{
    critical_section saved;
    image_lock(image, &saved);
    if (!atomic_exchange(&image->shared->counts_stamps, true))
        image->shared->last_stamp = ticks_now(true, true);
    for (ring_writer *each = image->writers; each; each = each->next)
        each->counter_trusted = false;
    image_unlock(image, &saved);
}

void writer_pool_retire(process_image *image)
{
    for (ring_writer *each = image->writers; each; each = each->next)
        each->retired = true;
}

bool writer_pool_free_unused(process_image *image)
{
    ring_writer *kept = NULL;
    for (ring_writer *each = image->writers, *next; each; each = next) {
        next = each->next;
        if (!try_lock(each)) {
            each->next = kept;
            kept = each;
            continue;
        }
        pthread_mutex_unlock(&each->owner);
        if (each->chained_ring)
            munmap(each->chained_ring, CHAINED_RING_MAPPING);
        memory_unmap(each, writer_size());
    }
    image->writers = kept;
    if (!kept && image->first_ring)
        munmap(image->first_ring,
               ring_stride(image->first_ring_is_whole ? LARGE_RING_WORDS : RING_WORDS));
    return !kept;
}

bool writer_pool_holds(const process_image *image, uintptr_t address)
{
    for (const ring_writer *each = image->writers; each; each = each->next)
        if (address - (uintptr_t)each < writer_size())
            return true;
    return false;
}

bool writer_map_large_ring(ring_writer *self)
{
    process_image *image = self->image;
    if (self->ring != image->first_ring)
        return false;
    if (!image->first_ring_is_whole && can_spare(image, ring_stride(LARGE_RING_WORDS))) {
        critical_section saved;
        critical_section_enter(&saved);
        void *ring = mremap(self->ring, ring_stride(RING_WORDS), ring_stride(LARGE_RING_WORDS),
                            MREMAP_MAYMOVE);
        image->first_ring_is_whole = ring != MAP_FAILED;
        if (ring != MAP_FAILED)
            self->ring = image->first_ring = ring;
        critical_section_leave(&saved);
    }
    return image->first_ring_is_whole;
}
