#include "heap/inheritance.h"

#include "heap/heap_state.h"

void heap_follow_forks(yprof_heap *heap)
{
    heap->follows_forks = !heap->refused;
}

void inheritance_note_free(image_blocks *child, uint64_t key, uint64_t bytes)
{
    uint64_t *noted = yprof_map_slot(&child->family.freed, key);
    *noted = YPROF_MAX(*noted, YPROF_MIN(bytes, UINT64_MAX - 1) + 1);
}

static void orphan(image_blocks *child)
{
    child->family.parent = NULL;
    yprof_map_release(&child->family.freed);
}

fork_link *inheritance_link(const image_blocks *child)
{
    fork_link *link = child->family.parent->family.forks.items;
    while (link->child != child)
        link++;
    return link;
}

static bool child_may_have(const image_family *family, const removed_block *removed)
{
    YPROF_EACH (link, &family->forks)
        if (link->rows <= removed->shared_rows && is_shared(&removed->block, link->rows))
            return true;
    return false;
}

/* Forgets the freed blocks that no child has any more, whenever their number has doubled. */
static void sweep_removed(image_blocks *parent)
{
    live_set *set = &parent->live;
    if (!parent->family.forks.count)
        set->shared_rows = 0;
    else if (set->removed.count <= 2 * set->removed_after_sweep)
        return;
    size_t kept = 0;
    YPROF_EACH (removed, &set->removed)
        if (child_may_have(&parent->family, removed))
            set->removed.items[kept++] = *removed;
    set->removed.count = set->removed_after_sweep = kept;
}

static void remove_link(image_blocks *parent, fork_link *link)
{
    *link = parent->family.forks.items[--parent->family.forks.count];
    sweep_removed(parent);
}

/* The heir takes the image's place as its parent's child, with all that the image had freed. */
static void leave_parent(image_blocks *image, image_blocks *heir)
{
    image_blocks *parent = image->family.parent;
    fork_link *link = inheritance_link(image);
    if (!heir) {
        remove_link(parent, link);
        return;
    }
    link->child = heir;
    heir->family.parent = parent;
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&image->family.freed, at));)
        inheritance_note_free(heir, at->key, at->value - 1);
}

/* An ended image waits for children that have yet to join, and for what an ancestor that is ending
 * may pass to it. */
static bool can_settle(const image_blocks *image)
{
    YPROF_EACH (link, &image->family.forks)
        if (!link->child)
            return false;
    for (const image_blocks *at = image->family.parent; at; at = at->family.parent)
        if (at->ended || at->family.exiting)
            return false;
    return image->ended;
}

/* The latest child has the most of its blocks. */
const fork_link *inheritance_next_heir(const image_blocks *image)
{
    const fork_link *latest = NULL;
    YPROF_EACH (link, &image->family.forks)
        if (!latest || link->number > latest->number)
            latest = link;
    return latest;
}

/* Each child but the heir needs a whole copy, so a large parent can have only so many. */
static void keep_for_snapshots(const yprof_heap *heap, const image_blocks *image,
                               image_blocks *heir)
{
    enum { MAX_COPIED_BLOCKS = 1 << 20 };
    size_t copied = 0;
    YPROF_EACH (link, &image->family.forks) {
        image_blocks *child = link->child;
        if (!child || (child->ended && !child->family.forks.count))
            continue;
        if (child == heir || copied < MAX_COPIED_BLOCKS)
            heap_keep_inherited(heap, child, child == heir);
        else
            child->family.disinherited = true;
        copied += child->family.inherited.count;
    }
}

static void settle(yprof_heap *heap, image_blocks *image)
{
    const fork_link *latest = inheritance_next_heir(image);
    image_blocks *heir = latest ? latest->child : NULL;
    keep_for_snapshots(heap, image, heir);
    if (heir)
        heap_pass_blocks(heap, image, heir, latest->rows);
    heap_judge_leftovers(heap, image);
    heap_leak_blocks(heap, image);
    YPROF_EACH (link, &image->family.forks)
        if (link->child && (link->child != heir || !image->family.parent))
            orphan(link->child);
    if (image->family.parent)
        leave_parent(image, heir);
    orphan(image);
    YPROF_RELEASE(&image->family.forks);
    YPROF_RELEASE(&image->family.inherited);
    yprof_map_release(&image->family.unjudged);
}

/* The image if it is ready, and the descendants that have waited for it. */
static void settle_family(yprof_heap *heap, image_blocks *image)
{
    if (!can_settle(image))
        return;
    YPROF_ARRAY(image_blocks *) queue = {0};
    YPROF_PUSH(&queue, image);
    for (size_t i = 0; i < queue.count; i++) {
        image_blocks *next = queue.items[i];
        YPROF_EACH (link, &next->family.forks)
            if (link->child)
                YPROF_PUSH(&queue, link->child);
        if (can_settle(next))
            settle(heap, next);
    }
    YPROF_RELEASE(&queue);
}

void heap_end_image(yprof_heap *heap, uint32_t image, int64_t time)
{
    image_blocks *ended = image < heap->images.count ? heap->images.items[image] : NULL;
    if (!ended)
        return;
    ended->ended = true;
    ended->end_time = time;
    settle_family(heap, ended);
}

void heap_begin_exit(recorder *owner, uint32_t thread)
{
    YPROF_EACH (heap, &owner->heaps) {
        image_blocks *image = (*heap)->follows_forks ? heap_blocks_of(*heap, thread) : NULL;
        if (image)
            image->family.exiting = true;
    }
}

void heap_begin_fork(recorder *owner, uint32_t thread, uint64_t fork)
{
    YPROF_EACH (heap, &owner->heaps) {
        image_blocks *parent = (*heap)->follows_forks ? heap_blocks_of(*heap, thread) : NULL;
        if (!parent)
            continue;
        parent->live.shared_rows = (*heap)->rows;
        YPROF_PUSH(&parent->family.forks, {fork, parent->live.shared_rows});
    }
}

/* `child` is NULL if there is none after all. */
static void resolve_fork(yprof_heap *heap, uint32_t thread, uint64_t fork, image_blocks *child)
{
    image_blocks *parent = thread < heap->by_thread.count ? heap->by_thread.items[thread] : NULL;
    for (size_t i = parent ? parent->family.forks.count : 0; i-- > 0;) {
        fork_link *link = &parent->family.forks.items[i];
        if (link->number != fork || link->child)
            continue;
        link->child = child;
        if (child)
            child->family.parent = parent;
        else
            remove_link(parent, link);
        settle_family(heap, parent);
        return;
    }
}

void heap_finish_fork(recorder *owner, uint32_t thread, uint64_t fork, uint32_t child_thread)
{
    YPROF_EACH (heap, &owner->heaps)
        if ((*heap)->follows_forks)
            resolve_fork(*heap, thread, fork, heap_blocks_of(*heap, child_thread));
}

void heap_cancel_fork(recorder *owner, uint32_t thread, uint64_t fork)
{
    YPROF_EACH (heap, &owner->heaps)
        resolve_fork(*heap, thread, fork, NULL);
}
