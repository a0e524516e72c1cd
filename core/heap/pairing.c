/* Pairs each free with its block, for every kind of heap. */
#include "heap/heap_state.h"
#include "heap/ordinary_events.h"

static void add_change(yprof_heap *heap, image_blocks *image, const live_block *block, bool freed,
                       uint64_t key)
{
    heap_make_space(heap, 1);
    change_batch *changes = &heap->changes;
    const size_t position = change_count(changes);
    const uint64_t bytes = amount_of(block).bytes;
    changes->times[position] = heap->time;
    changes->added_bytes[position] = (int64_t)(freed ? -bytes : bytes);
    const byte_level level = level_of(&changes->added_bytes[position], 1);
    level_append(&changes->level, level);
    level_append(&image->level, level);
    if (freed) {
        changes->frees[changes->free_count++] = (block_change){*block, (uint32_t)position};
    } else {
        changes->addresses[changes->alloc_count] = stored_address(heap->flags, key);
        changes->allocs[changes->alloc_count++] = (block_change){*block, (uint32_t)position};
    }
    if (heap->recorder->heap_sink)
        heap_queue_row(heap, freed ? SINK_FREES : SINK_ALLOCS, key, block);
}

static void record_free(yprof_heap *heap, image_blocks *image, uint64_t key,
                        const live_block *block)
{
    add_change(heap, image, block, true, key);
}

static uint32_t *slot_of(live_set *set, uint64_t key)
{
    live_reserve_blocks(set, 1);
    live_prepare(set, 1);
    return live_slot(set, key);
}

static void unindex(live_set *set, uint32_t block, uint64_t key)
{
    if (set->ranges && live_block_at(set, block)->bytes)
        live_remove_range(set, key);
    scope_lists_remove(&set->scopes, block);
}

/* For a block that has just left its slot: takes it out of the ranges and its scope too. */
static const live_block *remove_block(const yprof_heap *heap, live_set *set, uint32_t old,
                                      uint64_t key)
{
    if (heap->indexed)
        unindex(set, old, key);
    const live_block *block = live_block_at(set, old);
    keep_for_children(set, key, block);
    return block;
}

static void end_block(yprof_heap *heap, image_blocks *image, uint32_t old, uint64_t key)
{
    if (old)
        record_free(heap, image, key, remove_block(heap, &image->live, old, key));
}

static void free_key(yprof_heap *heap, image_blocks *image, uint64_t key)
{
    end_block(heap, image, live_empty(&image->live, slot_of(&image->live, key)), key);
}

static slot_exchange fill_key(image_blocks *image, uint64_t key)
{
    return live_fill(&image->live, slot_of(&image->live, key));
}

static uint64_t range_end(uint64_t start, uint64_t bytes)
{
    return start + YPROF_MIN(bytes, UINT64_MAX - start);
}

/* In a heap with ranges, the block's range must be free. */
static void insert_block(yprof_heap *heap, image_blocks *image, slot_exchange exchange,
                         uint64_t key, const live_block *block)
{
    end_block(heap, image, exchange.old, key);
    if (has_flag(heap, YPROF_HEAP_RANGES) && range_end(key, block->bytes) > key)
        live_add_range(&image->live, key, range_end(key, block->bytes));
    *live_block_at(&image->live, exchange.fresh) = *block;
}

static void record_alloc(yprof_heap *heap, image_blocks *image, slot_exchange exchange,
                         uint64_t key, live_block block)
{
    block.row = heap->rows++;
    insert_block(heap, image, exchange, key, &block);
    add_change(heap, image, &block, false, key);
}

uint32_t heap_add_context(yprof_heap *heap, uint32_t stack, uint32_t type, bool carried,
                          uint32_t id)
{
    recorder_lock_names(heap->recorder);
    const yprof_names *names = heap->recorder->names;
    stack = stack < names->nodes.count ? stack : 0;
    type = type < names->strings.entries.count ? type : 0;
    recorder_unlock_names(heap->recorder);
    const new_context added = {context_key(stack, type, carried),
                               has_flag(heap, YPROF_HEAP_IMPORTED) ? id : stack};
    const uint32_t known = contexts_find(&heap->contexts, added.key, added.id);
    if (known)
        return known - 1;
    YPROF_PUSH(&heap->changes.contexts, added);
    return contexts_add(&heap->contexts, added.key, added.id);
}

static void lose_events(yprof_heap *heap, const char *reason, size_t count)
{
    heap_write_changes(heap);
    recorder_lock_names(heap->recorder);
    recorder_incomplete(heap->recorder, reason, (int64_t)count);
    recorder_unlock_names(heap->recorder);
}

/* Continues a block that has just been ended. */
static void carry_block(yprof_heap *heap, image_blocks *image, live_block block, uint32_t scope,
                        uint64_t key)
{
    block.owner |= 1;
    const context_row origin = context_of(&heap->contexts, block.context);
    block.context = heap_add_context(heap, (uint32_t)origin.stack, (uint32_t)origin.type, true, 0);
    const slot_exchange exchange = fill_key(image, key);
    record_alloc(heap, image, exchange, key, block);
    scope_lists_add(&image->live.scopes, exchange.fresh, key, scope);
}

static void keep_remainder(yprof_heap *heap, image_blocks *image, live_block rest, uint32_t scope,
                           uint64_t start, uint64_t end)
{
    rest.bytes = end - start;
    if (start < end)
        carry_block(heap, image, rest, scope, start);
}

static void free_range(yprof_heap *heap, image_blocks *image, uint64_t start, uint64_t bytes)
{
    live_set *set = &image->live;
    const uint64_t end = range_end(start, bytes);
    for (uint64_t key = 0; live_find_range(set, start, end, &key);) {
        const uint32_t old = live_empty(set, slot_of(set, key));
        const uint32_t scope = scope_lists_get(&set->scopes, old);
        const live_block block = *remove_block(heap, set, old, key);
        record_free(heap, image, key, &block);
        keep_remainder(heap, image, block, scope, key, start);
        keep_remainder(heap, image, block, scope, end, range_end(key, block.bytes));
    }
}

static void allocate(yprof_heap *heap, image_blocks *image, slot_exchange exchange,
                     const yprof_heap_event *event)
{
    record_alloc(heap, image, exchange, event->key,
                 block_of(heap, heap->flags, event, event->verb == YPROF_ALREADY_LIVE));
}

static void begin_move(yprof_heap *heap, image_blocks *image, uint32_t old,
                       const yprof_heap_event *event)
{
    const uint32_t scope = scope_lists_get(&image->live.scopes, old);
    if (old)
        YPROF_PUSH(&image->moving, {event->thread, scope, event->key,
                                    *remove_block(heap, &image->live, old, event->key)});
}

static void end_move(yprof_heap *heap, image_blocks *image, const yprof_heap_event *event)
{
    YPROF_EACH (each, &image->moving) {
        if (each->thread != event->thread)
            continue;
        const moving_block moving = *each;
        *each = image->moving.items[--image->moving.count];
        if (event->verb == YPROF_MOVED) {
            record_free(heap, image, moving.key, &moving.block);
        } else {
            free_range(heap, image, moving.key, moving.block.bytes);
            const slot_exchange exchange = fill_key(image, moving.key);
            insert_block(heap, image, exchange, moving.key, &moving.block);
            scope_lists_add(&image->live.scopes, exchange.fresh, moving.key, moving.scope);
        }
        return;
    }
    if (has_inherited(image) && event->verb == YPROF_MOVED)
        inheritance_note_free(image, event->key, 0);
}

static void allocate_in_scope(yprof_heap *heap, image_blocks *image, const yprof_heap_event *event)
{
    if (!heap->indexed) /* another thread may be reading it */
        heap->indexed = true;
    free_range(heap, image, event->key, event->bytes);
    const slot_exchange exchange = fill_key(image, event->key);
    allocate(heap, image, exchange, event);
    scope_lists_add(&image->live.scopes, exchange.fresh, event->key, event->scope);
}

static void free_in_scope(yprof_heap *heap, image_blocks *image, const yprof_heap_event *event)
{
    if (scope_lists_get(&image->live.scopes, *slot_of(&image->live, event->key)) == event->scope)
        free_key(heap, image, event->key);
}

static void free_scope(yprof_heap *heap, image_blocks *image, uint32_t scope)
{
    for (uint64_t key = 0; scope_lists_find(&image->live.scopes, scope, &key);)
        free_key(heap, image, key);
}

static void free_visited(void *context, uint64_t key, const live_block *block)
{
    yprof_heap *heap = context;
    record_free(heap, heap->by_thread.items[block->owner / 2], key, block);
}

static void clear_blocks(yprof_heap *heap, image_blocks *image, live_visit_fn *visit, bool keys)
{
    live_clear(&image->live, visit, heap, keys);
    YPROF_EACH (moving, &image->moving)
        visit(heap, moving->key, &moving->block);
    YPROF_RELEASE(&image->moving);
}

static image_blocks *add_thread(yprof_heap *heap, uint32_t thread)
{
    const recorder *owner = heap->recorder;
    const uint32_t image = recorder_thread_image(owner, thread);
    if (image >= owner->images.count || owner->images.items[image].ending != IMAGE_RUNNING)
        return NULL;
    YPROF_RESIZE(&heap->by_thread, owner->threads.count);
    YPROF_RESIZE(&heap->images, owner->images.count);
    if (!heap->images.items[image]) {
        heap->images.items[image] = YPROF_NEW(image_blocks, 1);
        heap->images.items[image]->thread = thread;
    }
    return heap->by_thread.items[thread] = heap->images.items[image];
}

/* NULL if the thread is unknown, or its image has ended. */
HOT image_blocks *image_of(yprof_heap *heap, uint32_t thread)
{
    return running_image(heap, thread) ?: add_thread(heap, thread);
}

static inline void advance_time(yprof_heap *heap, int64_t time)
{
    heap->time = YPROF_MAX(heap->time, YPROF_MIN(time, MAX_VALUE));
}

/* Not inlined, so that it does not weigh on the keyed events. */
__attribute__((noinline)) static void apply_other(yprof_heap *heap, image_blocks *image,
                                                  const yprof_heap_event *event)
{
    advance_time(heap, event->time);
    switch (event->verb) {
    case YPROF_RANGE_FREED:
        if (has_inherited(image) && event->bytes)
            inheritance_note_free(image, event->key, event->bytes);
        free_range(heap, image, event->key, event->bytes);
        break;
    case YPROF_ALL_FREED:
        clear_blocks(heap, image, free_visited, true);
        break;
    case YPROF_NOT_MOVED:
        end_move(heap, image, event);
        break;
    case YPROF_SCOPE_ALLOCATED:
        allocate_in_scope(heap, image, event);
        break;
    case YPROF_SCOPE_FREED:
        free_in_scope(heap, image, event);
        break;
    case YPROF_SCOPE_ALL_FREED:
        free_scope(heap, image, event->scope);
        break;
    default:
        lose_events(heap, "a source sent an unknown heap event", 1);
    }
}

static void apply_one_keyed(yprof_heap *heap, const yprof_heap_event *event, slot_exchange exchange)
{
    image_blocks *image = image_of_event(heap, NULL, event);
    advance_time(heap, event->time);
    if (exchange.fresh)
        allocate(heap, image, exchange, event);
    else if (event->verb == YPROF_MOVING)
        begin_move(heap, image, exchange.old, event);
    else if (event->verb == YPROF_MOVED)
        end_move(heap, image, event);
    else if (exchange.old)
        end_block(heap, image, exchange.old, event->key);
    else if (has_inherited(image))
        inheritance_note_free(image, event->key, 0);
}

void heap_apply_exchanged(yprof_heap *heap, const yprof_heap_event *events,
                          const exchanged_events *exchanged)
{
    for (size_t done = 0; done < exchanged->count; done++) {
        done = apply_ordinary(heap, events, exchanged, done);
        if (done < exchanged->count)
            apply_one_keyed(heap, &events[done], exchanged->exchanges[done]);
    }
}

/* Returns how many events it took. */
static size_t apply(yprof_heap *heap, const yprof_heap_event *events, size_t count)
{
    image_blocks *image = image_of(heap, events->thread);
    if (!image) {
        lose_events(heap, "a heap event came from no running process", 1);
        return 1;
    }
    if (!is_keyed(events->verb)) {
        apply_other(heap, image, events);
        return 1;
    }
    const bool ranges = has_flag(heap, YPROF_HEAP_RANGES);
    if (ranges && is_allocation(events->verb)) {
        advance_time(heap, events->time);
        free_range(heap, image, events->key, events->bytes);
    }
    const size_t max = ranges ? 1 : YPROF_MIN(count, PREFETCH_BATCH);
    exchanged_events exchanged;
    live_reserve_blocks(&image->live, max);
    exchange_slots(heap, events, max, true, &exchanged);
    heap_apply_exchanged(heap, events, &exchanged);
    return exchanged.count;
}

void heap_apply(yprof_heap *heap, const yprof_heap_event *events, size_t count)
{
    if (heap->refused) {
        lose_events(heap, "there were more than 2000 heaps", count);
        return;
    }
    for (size_t done = 0; done < count;)
        done += apply(heap, events + done, count - done);
    heap_pass_changes_on(heap);
    heap_send_rows(heap);
}

static void record_leak(void *context, uint64_t key, const live_block *block)
{
    (void)key;
    yprof_heap *heap = context;
    heap_writer_leak(&heap->writer, block);
    heap->leaking = true;
}

void heap_leak_blocks(yprof_heap *heap, image_blocks *ended)
{
    heap->leaking = false;
    clear_blocks(heap, ended, record_leak, false);
    if (heap->leaking) {
        advance_time(heap, ended->end_time);
        heap_writer_end_image(&heap->writer, recorder_thread_image(heap->recorder, ended->thread),
                              heap->time);
    }
}

image_blocks *heap_blocks_of(yprof_heap *heap, uint32_t thread)
{
    return image_of(heap, thread);
}

typedef struct shared_keys {
    uint64_t rows;
    YPROF_ARRAY(uint64_t) keys;
} shared_keys;

static void collect_if_shared(void *context, uint64_t key, const live_block *block)
{
    shared_keys *found = context;
    if (is_shared(block, found->rows))
        YPROF_PUSH(&found->keys, key);
}

static void free_heirs_ranges(yprof_heap *heap, image_blocks *image, const image_blocks *heir,
                              uint64_t rows)
{
    live_set *set = &image->live;
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&heir->family.freed, at));) {
        uint64_t key = 0;
        if (live_find_range(set, at->key, range_end(at->key, at->value - 1), &key) &&
            is_shared(live_block_at(set, *slot_of(set, key)), rows))
            free_range(heap, image, at->key, at->value - 1);
    }
}

static bool still_has(image_blocks *heir, uint64_t key, uint64_t bytes)
{
    uint64_t overlapping = 0;
    return !yprof_map_get(&heir->family.freed, key) && !*slot_of(&heir->live, key) &&
           !live_find_range(&heir->live, key, range_end(key, bytes), &overlapping);
}

void heap_pass_blocks(yprof_heap *heap, image_blocks *ended, image_blocks *heir, uint64_t rows)
{
    live_set *set = &ended->live;
    set->shared_rows = 0;
    advance_time(heap, ended->end_time);
    free_heirs_ranges(heap, ended, heir, rows);
    shared_keys shared = {rows};
    live_visit(set, collect_if_shared, &shared);
    YPROF_EACH (key, &shared.keys) {
        const uint32_t old = live_empty(set, slot_of(set, *key));
        const uint32_t scope = scope_lists_get(&set->scopes, old);
        live_block block = *remove_block(heap, set, old, *key);
        record_free(heap, ended, *key, &block);
        block.owner = heir->thread * 2 + 1;
        if (still_has(heir, *key, block.bytes)) {
            carry_block(heap, heir, block, scope, *key);
            const uint64_t deferred = yprof_map_get(&ended->family.unjudged, *key);
            if (deferred)
                *yprof_map_slot(&heir->family.unjudged, *key) = deferred;
        } else if (heir->family.forks.count) { /* the heir's children may have it */
            YPROF_PUSH(&heir->live.removed, {*key, UINT64_MAX, block});
        }
    }
    YPROF_RELEASE(&shared.keys);
    if (heir->family.forks.count) /* its children have these too */
        heir->live.shared_rows = heap->rows;
    heap_write_changes(heap);
    heap_send_rows(heap);
}
