#include "events.h"

/* Tracks of our own are threads with ids above any of the kernel's. */
enum { FIRST_TRACK = 1 << 23, MAX_LANES = 32, OVERLAP_DIVISOR = 50, FLUSH_SIZE = 1 << 17 };

static void flush(event_writer *self)
{
    fwrite(yprof_buffer_text(&self->text), 1, self->text.count, self->out);
    self->text.count = 0;
    self->failed = ferror(self->out);
}

static void set_head(event_writer *self, char phase, int64_t pid, int64_t tid)
{
    yprof_buffer *head = &self->head;
    self->phase = phase;
    self->pid = pid;
    self->tid = tid;
    head->count = 0;
    APPEND_LITERAL(head, "\n{\"ph\": \"");
    YPROF_PUSH(head, phase);
    APPEND_LITERAL(head, "\", \"pid\": ");
    yprof_append_integer(head, pid);
    APPEND_LITERAL(head, ", \"tid\": ");
    yprof_append_integer(head, tid);
    APPEND_LITERAL(head, ", \"name\": ");
}

void events_begin(event_writer *self, char phase, const char *name, int64_t pid, int64_t tid)
{
    yprof_buffer *text = &self->text;
    if (text->count >= FLUSH_SIZE)
        flush(self);
    if (self->events++)
        YPROF_PUSH(text, ',');
    if (phase != self->phase || pid != self->pid || tid != self->tid)
        set_head(self, phase, pid, tid);
    YPROF_EXTEND(text, self->head.items, self->head.count);
    yprof_json_append_text(text, name);
}

static void append_microseconds(yprof_buffer *text, int64_t nanoseconds)
{
    if (nanoseconds < 0)
        YPROF_PUSH(text, '-');
    yprof_append_digits(text, (uint64_t)llabs(nanoseconds / 1000), 1);
    YPROF_PUSH(text, '.');
    yprof_append_digits(text, (uint64_t)llabs(nanoseconds % 1000), 3);
}

void events_add_times(event_writer *self, int64_t time, yprof_cell duration)
{
    APPEND_LITERAL(&self->text, ", \"ts\": ");
    append_microseconds(&self->text, time);
    if (duration != YPROF_NIL) {
        APPEND_LITERAL(&self->text, ", \"dur\": ");
        append_microseconds(&self->text, duration);
    }
}

void events_name(event_writer *self, const char *of, int64_t pid, int64_t tid, const char *name)
{
    events_begin(self, 'M', of, pid, tid);
    APPEND_LITERAL(&self->text, ", \"args\": {\"name\": ");
    yprof_json_append_text(&self->text, name);
    APPEND_LITERAL(&self->text, "}}");
}

static uint32_t find_lane(event_writer *self, int64_t pid, const char *track, int number)
{
    yprof_buffer *key = &self->key;
    if (number == 1 && key->count && memcmp(key->items, &pid, sizeof pid) == 0 &&
        strcmp(key->items + sizeof pid, track) == 0)
        return self->key_lane;
    key->count = 0;
    YPROF_EXTEND(key, &pid, sizeof pid);
    yprof_append(key, track);
    if (number > 1) {
        APPEND_LITERAL(key, " (");
        yprof_append_integer(key, number);
        YPROF_PUSH(key, ')');
    }
    const uint32_t id = yprof_intern(&self->lane_names, yprof_buffer_text(key), key->count);
    if (id == self->lanes.count) {
        YPROF_PUSH(&self->lanes, {INT64_MIN});
        events_name(self, "thread_name", pid, FIRST_TRACK + (int64_t)id, key->items + sizeof pid);
    }
    return self->key_lane = id;
}

/* Viewers drop slices that overlap without nesting, so a track gets more lanes where they do. Times
 * that a program takes itself overlap slightly; up to 2% is trimmed from the later slice. Slices
 * stay a nanosecond apart, since a viewer adds `ts` and `dur` in floating point. */
int64_t events_claim_lane(event_writer *self, int64_t pid, const char *track, int64_t *start,
                          int64_t end)
{
    const int64_t time = *start;
    const int64_t latest_start = time + YPROF_MAX((end - time) / OVERLAP_DIVISOR, end > time);
    uint32_t id = find_lane(self, pid, track, 1);
    for (int number = 2; number <= MAX_LANES && self->lanes.items[id].busy_until > latest_start;
         number++) {
        const uint32_t known = self->lanes.items[id].next;
        const uint32_t next = known ? known : find_lane(self, pid, track, number);
        self->lanes.items[id].next = next;
        id = next;
    }
    const int64_t free_from = self->lanes.items[id].busy_until;
    if (free_from > latest_start)
        return YPROF_NIL;
    *start = YPROF_MAX(free_from, time);
    self->lanes.items[id].busy_until = end + (end > time);
    return FIRST_TRACK + (int64_t)id;
}

void events_close(event_writer *self)
{
    flush(self);
    YPROF_RELEASE(&self->text);
    yprof_interner_release(&self->lane_names);
    YPROF_RELEASE(&self->lanes);
    YPROF_RELEASE(&self->head);
    YPROF_RELEASE(&self->key);
}
