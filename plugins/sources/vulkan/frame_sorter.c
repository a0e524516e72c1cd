#include "frame_sorter.h"

enum {
    /* Past this many passes and frames, the oldest are written whatever they still wait for. */
    MAX_BUFFERED = 1 << 20,
    /* A pass that is tagged with a frame id waits for that frame while this many others end. */
    MAX_ENDS_MISSED = 4,
};

void submission_release(submission *self)
{
    if (--self->references > 0)
        return;
    YPROF_RELEASE(&self->times);
    free(self);
}

static void release_passes(pass_list *passes)
{
    YPROF_EACH (each, passes)
        submission_release(each->submission);
    YPROF_RELEASE(passes);
}

static frame *add_frame(frame_sorter *self, int64_t index)
{
    frame *added = YPROF_NEW(frame, 1);
    added->index = index;
    *(self->oldest ? &self->newest->next : &self->oldest) = added;
    self->buffered++;
    return self->newest = added;
}

static frame *end_frame(frame_sorter *self, frame_event end)
{
    frame *ended = add_frame(self, ++self->count);
    ended->start = self->start;
    ended->end = end;
    /* An id that repeats from frame to frame identifies nothing. */
    if (end.tag.given && !(self->last_tag.given && self->last_tag.id == end.tag.id))
        *yprof_map_slot(&self->by_tag, end.tag.id) = (uintptr_t)ended;
    else if (end.tag.given)
        yprof_map_remove(&self->by_tag, end.tag.id);
    self->last_tag = end.tag;
    self->start = end.time;
    return ended;
}

static void take_open_passes(frame_sorter *self, frame *ended)
{
    const frame_tag tag = ended->end.tag;
    size_t kept = 0;
    YPROF_EACH (each, &self->open) {
        if (tag.given && each->tag.given && each->tag.id != tag.id &&
            each->ends_missed++ < MAX_ENDS_MISSED)
            self->open.items[kept++] = *each;
        else
            YPROF_PUSH(&ended->passes, *each);
    }
    self->open.count = kept;
}

static void end_frames_at_submits(frame_sorter *self)
{
    size_t taken = 0;
    YPROF_EACH (submit, &self->undecided) {
        frame *ended = end_frame(self, submit->event);
        if (submit->passes > taken)
            YPROF_EXTEND(&ended->passes, self->open.items + taken, submit->passes - taken);
        taken = submit->passes;
    }
    if (taken > 0) {
        self->open.count -= taken;
        memmove(self->open.items, self->open.items + taken, self->open.count * sizeof(pass));
    }
    YPROF_RELEASE(&self->undecided);
    self->ends = END_AT_SUBMIT;
}

void frames_start(frame_sorter *self, int64_t time)
{
    if (self->start == YPROF_NIL)
        self->start = time;
}

/* The batch that ends a frame is the last to run, but another queue's part may be submitted after
 * it. Ids are reused, so this holds only while the frame still runs. */
static frame *frame_still_running(const frame_sorter *self, const pass *late)
{
    frame *found = (frame *)(uintptr_t)yprof_map_get(&self->by_tag, late->tag.id);
    return late->tag.given && found && found->end.queue != late->submission->queue ? found : NULL;
}

void frames_add_pass(frame_sorter *self, pass added)
{
    frame *running = frame_still_running(self, &added);
    pass_list *passes = running ? &running->passes : &self->open;
    added.submission->references++;
    YPROF_PUSH(passes, added);
    self->buffered++;
}

void frames_event(frame_sorter *self, frame_event event)
{
    if (self->ends == END_UNDECIDED && event.kind == END_AT_SUBMIT) {
        YPROF_PUSH(&self->undecided, {event, self->open.count});
        return;
    }
    if (!self->forced && event.kind > self->ends) {
        self->ends = event.kind;
        YPROF_RELEASE(&self->undecided);
    }
    if (event.kind == self->ends) {
        frames_start(self, event.time);
        take_open_passes(self, end_frame(self, event));
    }
}

static bool is_complete(frame *self)
{
    while (self->ready < self->passes.count && !self->passes.items[self->ready].submission->waiting)
        self->ready++;
    return self->ready == self->passes.count;
}

static void drop_oldest(frame_sorter *self)
{
    frame *dropped = self->oldest;
    self->oldest = dropped->next;
    if (yprof_map_get(&self->by_tag, dropped->end.tag.id) == (uintptr_t)dropped)
        yprof_map_remove(&self->by_tag, dropped->end.tag.id);
    self->buffered -= dropped->passes.count + 1;
    release_passes(&dropped->passes);
    free(dropped);
}

static void write_oldest(frame_sorter *self)
{
    write_frame(self->tables, &self->identities, self->oldest);
    drop_oldest(self);
}

void frames_flush(frame_sorter *self, int64_t now)
{
    if (self->undecided.count > 0 && (now - self->start > self->present_timeout ||
                                      self->buffered + self->undecided.count > MAX_BUFFERED))
        end_frames_at_submits(self);
    if (self->open.count > MAX_BUFFERED / 2 && self->undecided.count == 0)
        take_open_passes(self, add_frame(self, YPROF_NIL));
    while (self->oldest && (is_complete(self->oldest) || self->buffered > MAX_BUFFERED))
        write_oldest(self);
}

void frames_finish(frame_sorter *self)
{
    if (self->undecided.count > 0)
        end_frames_at_submits(self);
    take_open_passes(self, add_frame(self, YPROF_NIL));
    while (self->oldest)
        write_oldest(self);
}

void frames_release(frame_sorter *self)
{
    while (self->oldest)
        drop_oldest(self);
    release_passes(&self->open);
    YPROF_RELEASE(&self->undecided);
    yprof_map_release(&self->by_tag);
    yprof_interner_release(&self->identities);
}
