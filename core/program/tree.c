#include "program/tree.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "program/absentees.h"
#include "program/check.h"
#include "program/procfs.h"
#include "rings/door.h"
#include "rings/rings.h"

enum { EVENTS_AT_ONCE = 64, NO_STATUS = -1 };

typedef struct image {
    yprof_image public;
    char *command;
    pid_t parent;
    bool foreign; /* it lives in another pid namespace, so the pids that it names mean nothing */
    shared_image *shared;
    feed *feed;
    int death;     /* a pidfd; -1 once the image has ended */
    bool replaced; /* the next image of its process has joined */
    int status;    /* from wait */
} image;

/* The upper half of an epoll event's data; the lower is a descriptor, or a pid for a death. */
typedef enum event_kind { EVENT_DOOR, EVENT_VISITOR, EVENT_DEATH } event_kind;

typedef YPROF_ARRAY(int) descriptors;

struct tree {
    tree_setup setup;
    recorder *recorder;
    rings *rings;
    int door, events;
    descriptors visitors;
    yprof_map images; /* a pid to its unfinished image */
    yprof_map ended;  /* a pid that nobody has waited for yet to its last image's id + 1 */
    absentees absentees;
    pid_t first;
    char *first_command;
    bool first_joined;
};

int shell_status(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static image *as_image(uint64_t value)
{
    return (image *)(uintptr_t)value;
}

static image *image_of(const tree *self, pid_t pid)
{
    return as_image(yprof_map_get(&self->images, pid));
}

static bool watch(const tree *self, int descriptor, event_kind kind, int number)
{
    struct epoll_event event = {EPOLLIN, {.u64 = (uint64_t)kind << 32 | (uint32_t)number}};
    return epoll_ctl(self->events, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

/* Closing alone would not do, while a fork of the host holds a copy. */
static void unwatch(const tree *self, int descriptor)
{
    epoll_ctl(self->events, EPOLL_CTL_DEL, descriptor, NULL);
    close(descriptor);
}

static void not_recorded(tree *self, bool first, const char *command, const char *cause)
{
    yprof_error reason;
    yprof_fail(&reason, "%.200s %s", command, cause);
    if (first) {
        self->setup.outcome->failed = true;
        self->setup.outcome->cause = reason;
    }
    yprof_blame(&reason, "a process was not recorded");
    recorder_incomplete(self->recorder, reason.text, 0);
}

/* ---- Endings ---- */

static void end_image(tree *self, image *ended)
{
    if (ended->death < 0)
        return;
    unwatch(self, ended->death);
    ended->death = -1;
    feed_end(ended->feed, ended->shared->farewell ? ended->shared->farewell_ticks : 0);
}

static void record_status(tree *self, uint32_t id, int64_t time, int status)
{
    recorder_end_image(self->recorder, id, time, WIFSIGNALED(status) ? IMAGE_KILLED : IMAGE_EXITED,
                       shell_status(status));
}

static void expect_next_program(tree *self, const image *ended)
{
    char path[MAX_PATH_TEXT];
    memcpy(path, ended->shared->next_program, sizeof path);
    path[sizeof path - 1] = '\0';
    absentees_expect(&self->absentees, (pid_t)ended->public.pid, path);
    if (ended->status != NO_STATUS)
        absentees_ended(&self->absentees, (pid_t)ended->public.pid, ended->status);
}

static void record_ending(tree *self, const image *ended, int64_t time)
{
    const uint32_t id = ended->public.id;
    const farewell said = ended->shared->farewell;
    if (ended->replaced || said == FAREWELL_EXEC) {
        recorder_end_image(self->recorder, id, time, IMAGE_EXECED, YPROF_NIL);
        if (!ended->replaced)
            expect_next_program(self, ended);
    } else if (ended->status != NO_STATUS) {
        record_status(self, id, time, ended->status);
    } else {
        if (said == FAREWELL_EXIT)
            record_status(self, id, time, W_EXITCODE((uint8_t)ended->shared->exit_status, 0));
        else
            recorder_end_image(self->recorder, id, time, IMAGE_VANISHED, YPROF_NIL);
        *yprof_map_slot(&self->ended, ended->public.pid) = (uint64_t)id + 1;
    }
}

static void image_free(tree *self, image *gone)
{
    if (gone->death >= 0)
        unwatch(self, gone->death);
    free(gone->command);
    free(gone);
}

static void finish_image(void *context, void *owner, int64_t time)
{
    tree *self = context;
    image *ended = owner;
    const program_setup *host = self->setup.program;
    ended->public.time = time;
    host->image_ended(host->context, &ended->public);
    record_ending(self, ended, time);
    yprof_map_remove(&self->images, ended->public.pid);
    image_free(self, ended);
}

/* `place` is where in the order its parent learned of it, or NULL. */
static void take_status(tree *self, pid_t pid, int status, const notice *place)
{
    const uint64_t known = yprof_map_remove(&self->ended, pid);
    image *unfinished = image_of(self, pid);
    if (unfinished) {
        unfinished->status = status;
        if (place)
            rings_finish_early(self->rings, unfinished->feed, place);
    } else if (known) {
        record_status(self, (uint32_t)(known - 1), 0, status);
    }
    absentees_ended(&self->absentees, pid, status);
}

void tree_reaped(tree *self, pid_t pid, int status)
{
    take_status(self, pid, status, NULL);
    if (pid == self->first && !self->first_joined && may_have_run(status))
        not_recorded(self, true, self->first_command, NEVER_JOINED);
}

/* The C library has waited for a shell, and told nobody which. */
static void take_shell_status(tree *self, const image *parent, int status, const notice *place)
{
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->images, at));) {
        const image *child = as_image(at->value);
        if (child->parent == parent->public.pid && child->death < 0) {
            if (child->status == NO_STATUS && !child->shared->farewell)
                as_image(at->value)->status = status;
            rings_finish_early(self->rings, child->feed, place);
            return;
        }
    }
}

static void take_notice(void *context, void *owner, const notice *record)
{
    tree *self = context;
    const image *sender = owner;
    const pid_t pid = (pid_t)record->pid;
    int status = 0;
    if (record->kind == RECORD_REFUSED) {
        not_recorded(self, sender->shared->first, sender->command, record->data);
    } else if (sender->foreign) {
        return;
    } else if (record->kind == RECORD_SPAWNED) {
        absentees_spawned(&self->absentees, pid, record->data);
    } else if (record->kind == RECORD_NOT_SPAWNED) {
        absentees_cancel(&self->absentees, pid);
    } else if (record->size == sizeof status) {
        memcpy(&status, record->data, sizeof status);
        if (pid)
            take_status(self, pid, status, record);
        else
            take_shell_status(self, sender, status, record);
    }
}

static void take_message(void *context, uint64_t channel, const yprof_record *record)
{
    const tree *self = context;
    self->setup.message(self->setup.context, channel, record);
}

/* ---- Arrivals ---- */

static void begin_image(tree *self, image *begun, const greeting *hello)
{
    yprof_image *public = &begun->public;
    public->time = rings_now(self->rings).time;
    public->command = begun->command;
    public->id = recorder_begin_image(self->recorder, public->pid, begun->parent, begun->command,
                                      public->time);
    public->thread = recorder_add_thread(self->recorder, public->id, hello->pid);
    begun->feed = rings_add(self->rings, &(feed_setup){begun->shared, *public, hello->pid, begun});
    *yprof_map_slot(&self->images, public->pid) = (uintptr_t)begun;
    yprof_map_remove(&self->ended, public->pid);
    const program_setup *host = self->setup.program;
    host->image_began(host->context, public);
}

static void admit(tree *self, int connection, pid_t pid, pid_t parent, const greeting *hello)
{
    image *added = YPROF_NEW(image, 1);
    *added = (image){.public.pid = pid,
                     .command = procfs_command(pid),
                     .parent = parent,
                     .foreign = hello->pid != pid,
                     .death = (int)syscall(SYS_pidfd_open, pid, 0),
                     .status = NO_STATUS};
    const bool first = pid == self->first && !self->first_joined;
    self->first_joined |= first;
    const bool gone = added->death < 0 && errno == ESRCH;

    yprof_error error;
    int files[FILE_COUNT] = {[FILE_SESSION] = self->setup.memory->file};
    if (added->death < 0 || !watch(self, added->death, EVENT_DEATH, pid))
        yprof_fail(&error, "cannot watch its process: %s", strerror(errno));
    else
        added->shared = image_memory_new(self->setup.memory->shared, &files[FILE_IMAGE], &error);
    if (!added->shared) {
        yprof_blame(&error, "was turned away");
        if (!gone)
            not_recorded(self, first, added->command, error.text);
        image_free(self, added);
        return;
    }
    added->shared->pid = pid;
    added->shared->first = first;
    begin_image(self, added, hello);
    door_welcome(connection, files);
    close(files[FILE_IMAGE]);
}

/* Reads the clock so that every death before that reading is known. Visitors can wait. */
static moment now_with_deaths(tree *self, descriptors *ready);

static void greet(tree *self, int connection)
{
    greeting hello;
    const pid_t pid = door_visitor(connection);
    if (!door_take_greeting(connection, &hello))
        return;
    image *before = image_of(self, pid);
    const bool execed = before && before->death >= 0;
    pid_t parent = execed ? before->parent : hello.forked_from;
    if (before) {
        before->replaced = execed;
        end_image(self, before);
        rings_drain(self->rings, now_with_deaths(self, NULL));
    }
    if (!execed && !hello.forked_from) {
        parent = procfs_parent(pid);
        absentees_joined(&self->absentees, pid);
    }
    admit(self, connection, pid, parent, &hello);
}

static void take_visitors(tree *self)
{
    for (int connection; (connection = accept4(self->door, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        const pid_t pid = door_visitor(connection);
        const image *known = image_of(self, pid);
        const bool member = (known && known->death >= 0) || procfs_is_descendant(pid);
        if (member && watch(self, connection, EVENT_VISITOR, connection))
            YPROF_PUSH(&self->visitors, connection);
        else
            close(connection);
    }
}

static void dismiss(tree *self, int connection)
{
    YPROF_EACH (visitor, &self->visitors)
        if (*visitor == connection)
            *visitor = self->visitors.items[--self->visitors.count];
    unwatch(self, connection);
}

static moment now_with_deaths(tree *self, descriptors *ready)
{
    YPROF_ARRAY(struct epoll_event) events = {0};
    YPROF_RESIZE(&events, self->images.count + self->visitors.count + 1);
    moment now;
    for (bool died = true; died;) {
        now = rings_now(self->rings);
        const int count = epoll_wait(self->events, events.items, (int)events.count, 0);
        died = false;
        if (ready)
            ready->count = 0;
        for (int i = 0; i < count; i++) {
            const event_kind kind = events.items[i].data.u64 >> 32;
            const int number = (int)events.items[i].data.u64;
            if (kind == EVENT_DEATH) {
                end_image(self, image_of(self, number));
                died = true;
            } else if (ready) {
                YPROF_PUSH(ready, number);
            }
        }
    }
    YPROF_RELEASE(&events);
    return now;
}

bool tree_drain(tree *self)
{
    descriptors ready = {0};
    const bool any = rings_drain(self->rings, now_with_deaths(self, &ready)) || ready.count;
    YPROF_EACH (descriptor, &ready) {
        if (*descriptor == self->door) {
            take_visitors(self);
        } else {
            greet(self, *descriptor);
            dismiss(self, *descriptor);
        }
    }
    YPROF_RELEASE(&ready);
    return any;
}

bool tree_behind(const tree *self)
{
    return rings_behind(self->rings);
}

int tree_descriptor(const tree *self)
{
    return self->events;
}

void tree_set_first(tree *self, pid_t pid, const char *command)
{
    self->first = pid;
    self->first_command = yprof_copy(command);
}

tree *tree_open(const tree_setup *setup, char name[MAX_SESSION_NAME], yprof_error *error)
{
    const program_setup *host = setup->program;
    tree *self = YPROF_NEW(tree, 1);
    self->setup = *setup;
    self->recorder = self->absentees.recorder = host->recorder;
    self->rings =
        rings_new(&(rings_setup){host->recorder, host->resolver, setup->memory->shared,
                                 host->origin, self, take_message, take_notice, finish_image});
    self->events = epoll_create1(EPOLL_CLOEXEC);
    self->door = door_open(name, error);
    if (self->door >= 0 && watch(self, self->door, EVENT_DOOR, self->door))
        return self;
    if (self->door >= 0)
        yprof_fail(error, "cannot watch the session's socket: %s", strerror(errno));
    tree_close(self, false);
    return NULL;
}

void tree_close(tree *self, bool ended)
{
    absentees_finish(&self->absentees, ended);
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->images, at));)
        image_free(self, as_image(at->value));
    YPROF_EACH (visitor, &self->visitors)
        close(*visitor);
    YPROF_RELEASE(&self->visitors);
    yprof_map_release(&self->images);
    yprof_map_release(&self->ended);
    rings_free(self->rings);
    if (self->door >= 0)
        close(self->door);
    if (self->events >= 0)
        close(self->events);
    free(self->first_command);
    free(self);
}
