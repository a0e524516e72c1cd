#include "tree_total.h"

#include <signal.h>
#include <time.h>

/* Sweeps take one part in BUDGET of a core, and may borrow CREDIT nanoseconds of CPU time, so that
 * a short run gets some too. */
enum { BUDGET = 400, CREDIT = 25000000 };

/* No sweep is needed while the plain sum exceeds the total by at most this, or one part in 20. */
enum { TOLERATED_BYTES = 4 << 20, TOLERATED_PARTS = 20 };

static tree_member *member_of(const tree_total *self, uint32_t image)
{
    const uint64_t position = yprof_map_get(&self->position_of, image);
    return position ? &self->members.items[position - 1] : NULL;
}

void tree_total_add(tree_total *self, uint32_t image, int64_t pid, int64_t inherited)
{
    YPROF_PUSH(&self->members, {image, pid, .duplicate_bytes = inherited});
    *yprof_map_slot(&self->position_of, image) = self->members.count;
}

void tree_total_remove(tree_total *self, uint32_t image)
{
    const uint64_t position = yprof_map_remove(&self->position_of, image);
    if (!position)
        return;
    const tree_member moved = self->members.items[--self->members.count];
    if (moved.image != image) {
        self->members.items[position - 1] = moved;
        *yprof_map_slot(&self->position_of, moved.image) = position;
    }
    self->outdated = self->has_run = true;
}

void tree_total_update(tree_total *self, uint32_t image, const int64_t bytes[KINDS],
                       int64_t ring_bytes)
{
    tree_member *member = member_of(self, image);
    if (!member)
        return;
    self->outdated |= memcmp(member->bytes, bytes, sizeof member->bytes) != 0;
    memcpy(member->bytes, bytes, sizeof member->bytes);
    member->ring_bytes = ring_bytes;
}

static int64_t counted_bytes(const tree_member *member, int kind)
{
    return kind == ANONYMOUS ? YPROF_MAX(member->bytes[kind] - member->duplicate_bytes, 0)
                             : YPROF_MIN(member->bytes[kind], member->shares[kind]);
}

int64_t tree_total_bytes(tree_total *self)
{
    if (!self->outdated)
        return self->bytes;
    int64_t plain_sum = 0;
    int64_t counted[KINDS] = {0};
    int64_t largest[KINDS] = {0};
    YPROF_EACH (member, &self->members) {
        for (int kind = 0; kind < KINDS; kind++) {
            plain_sum += member->bytes[kind];
            counted[kind] += counted_bytes(member, kind);
            largest[kind] = YPROF_MAX(largest[kind], member->bytes[kind]);
        }
    }
    self->bytes = 0;
    for (int kind = 0; kind < KINDS; kind++)
        self->bytes += YPROF_MAX(counted[kind], largest[kind]);
    self->in_doubt =
        plain_sum - self->bytes > YPROF_MAX(TOLERATED_BYTES, self->bytes / TOLERATED_PARTS);
    self->outdated = false;
    return self->bytes;
}

static void *sweep(void *context)
{
    tree_total *self = context;
    YPROF_EACH (member, &self->swept) {
        int64_t anonymous = 0;
        if (self->cancelled || !read_shares(member->pid, &anonymous, member->shares)) {
            member->pid = 0;
            continue;
        }
        member->duplicate_bytes = anonymous - member->shares[ANONYMOUS];
        /* The host maps the rings too. */
        member->shares[SHARED] = YPROF_MAX(member->shares[SHARED] - member->ring_bytes / 2, 0);
    }
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    self->sweep_cost = used.tv_sec * 1000000000 + used.tv_nsec;
    self->sweep_done = true;
    return NULL;
}

static void start_sweep(tree_total *self)
{
    self->swept.count = 0;
    YPROF_EXTEND(&self->swept, self->members.items, self->members.count);
    self->sweep_done = self->has_run = false;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    self->sweeping = pthread_create(&self->sweeper, &attributes, sweep, self) == 0;
    pthread_attr_destroy(&attributes);
}

static void finish_sweep(tree_total *self, int64_t now)
{
    pthread_join(self->sweeper, NULL);
    self->sweeping = false;
    self->paid_until = YPROF_MAX(self->paid_until, now) + self->sweep_cost * BUDGET;
    YPROF_EACH (swept, &self->swept) {
        tree_member *member = member_of(self, swept->image);
        if (member && swept->pid) {
            member->duplicate_bytes = swept->duplicate_bytes;
            memcpy(member->shares, swept->shares, sizeof member->shares);
        }
    }
    self->outdated = true;
}

void tree_total_tick(tree_total *self, int64_t now, bool some_run)
{
    self->has_run |= some_run;
    if (self->sweeping && self->sweep_done)
        finish_sweep(self, now);
    else if (!self->sweeping && self->in_doubt && self->has_run &&
             self->paid_until - now < (int64_t)CREDIT * BUDGET)
        start_sweep(self);
}

void tree_total_release(tree_total *self)
{
    self->cancelled = true;
    if (self->sweeping)
        pthread_join(self->sweeper, NULL);
    YPROF_RELEASE(&self->members);
    YPROF_RELEASE(&self->swept);
    yprof_map_release(&self->position_of);
}
