#include "program/tree.h"

#include <errno.h>
#include <sys/epoll.h>

#include "program/procfs.h"
#include "rings/door.h"

/* An epoll event's data is a descriptor, or this bit and the pid of a process that has died. */
#define DEATH ((uint64_t)1 << 32)

typedef YPROF_ARRAY(struct epoll_event) event_list;

static bool watch(const tree *self, int descriptor, uint64_t data)
{
    struct epoll_event event = {EPOLLIN, {.u64 = data}};
    return epoll_ctl(self->events, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

/* Closing alone would not do, while a fork of the host holds a copy. */
static void unwatch(const tree *self, int descriptor)
{
    epoll_ctl(self->events, EPOLL_CTL_DEL, descriptor, NULL);
    close(descriptor);
}

static void unwatch_process(tree *self, pid_t pid)
{
    unwatch(self, (int)yprof_map_remove(&self->watched, pid) - 1);
}

/* False, with errno, if it cannot be done. */
static bool watch_process(tree *self, pid_t pid)
{
    const int death = (int)syscall(SYS_pidfd_open, pid, 0);
    if (death < 0)
        return false;
    *yprof_map_slot(&self->watched, pid) = (uint64_t)death + 1;
    if (watch(self, death, DEATH | (uint64_t)pid))
        return true;
    unwatch_process(self, pid);
    return false;
}

/* Reads the clock so that every death before that reading is known, and drains up to it. Leaves the
 * other events in `ready`. */
static bool drain_rings(tree *self, event_list *ready)
{
    moment now;
    for (bool died = true; died;) {
        YPROF_RESERVE(ready, self->watched.count + self->visitors.count + 1);
        now = rings_now(self->images->rings);
        const int count = epoll_wait(self->events, ready->items, (int)ready->capacity, 0);
        ready->count = YPROF_MAX(count, 0);
        died = false;
        YPROF_EACH (event, ready) {
            if (event->data.u64 & DEATH) {
                unwatch_process(self, (pid_t)event->data.u64);
                images_died(self->images, (pid_t)event->data.u64);
                died = true;
            }
        }
    }
    return rings_drain(self->images->rings, now);
}

static void admit(tree *self, int connection, const arrival *process)
{
    yprof_error error;
    int files[FILE_COUNT] = {[FILE_SESSION] = self->memory->file};
    shared_image *shared = NULL;
    if (watch_process(self, process->pid))
        shared = image_memory_new(self->memory->shared, &files[FILE_IMAGE], &error);
    else if (errno == ESRCH)
        return;
    else
        yprof_fail(&error, "cannot watch its process: %s", strerror(errno));

    if (shared) {
        images_begin(self->images, process, shared);
        door_welcome(connection, files, FILE_COUNT);
        close(files[FILE_IMAGE]);
        return;
    }
    if (yprof_map_get(&self->watched, process->pid))
        unwatch_process(self, process->pid);
    yprof_blame(&error, "was turned away");
    images_not_recorded(self->images, process->first, process->command, error.text);
}

/* Ends the image that has called exec, and returns its parent. */
static pid_t make_way(tree *self, pid_t pid)
{
    unwatch_process(self, pid);
    const pid_t parent = images_replaced(self->images, pid);
    event_list later = {0};
    drain_rings(self, &later);
    YPROF_RELEASE(&later);
    return parent;
}

static void greet(tree *self, int connection)
{
    greeting hello;
    const pid_t pid = door_visitor(connection);
    if (!door_take_greeting(connection, &hello))
        return;
    if (hello.library) {
        if (hello.library <= self->given->files.count)
            door_welcome(connection, &self->given->files.items[hello.library - 1], 1);
        return;
    }
    pid_t parent = hello.forked_from;
    if (yprof_map_get(&self->watched, pid)) {
        parent = make_way(self, pid);
    } else if (!parent) {
        parent = procfs_parent(pid);
        absentees_joined(&self->images->absentees, pid);
    }
    const bool first = pid == self->first && !self->first_joined;
    self->first_joined |= first;
    char *command = procfs_command(pid);
    admit(self, connection, &(arrival){pid, hello.pid, parent, command, first});
    free(command);
}

static void take_visitors(tree *self)
{
    for (int connection; (connection = accept4(self->door, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        const pid_t pid = door_visitor(connection);
        const bool member = yprof_map_get(&self->watched, pid) || procfs_is_descendant(pid);
        if (member && watch(self, connection, connection))
            *yprof_map_slot(&self->visitors, connection) = true;
        else
            close(connection);
    }
}

bool tree_drain(tree *self)
{
    event_list ready = {0};
    const bool any = drain_rings(self, &ready) || ready.count;
    YPROF_EACH (event, &ready) {
        const int descriptor = (int)event->data.u64;
        if (descriptor == self->door) {
            take_visitors(self);
        } else {
            greet(self, descriptor);
            yprof_map_remove(&self->visitors, descriptor);
            unwatch(self, descriptor);
        }
    }
    YPROF_RELEASE(&ready);
    strays_look(&self->strays, &self->watched, &self->images->absentees);
    return any;
}

void tree_set_first(tree *self, pid_t pid, const char *command)
{
    self->first = pid;
    self->first_command = yprof_copy(command);
}

void tree_reaped(tree *self, pid_t pid, int status)
{
    images_reaped(self->images, pid, status);
    if (pid != self->first || self->first_joined)
        return;
    const bool ran = may_have_run(status);
    images_not_recorded(self->images, ran, self->first_command,
                        ran ? NEVER_JOINED : "ended before it could start");
}

bool tree_open(tree *self, images *members, const session_memory *memory, const environment *given,
               char name[MAX_SESSION_NAME], yprof_error *error)
{
    *self = (tree){members, memory, given, door_open(name, error), epoll_create1(EPOLL_CLOEXEC)};
    self->strays.newest = procfs_newest_pid();
    return self->door >= 0 &&
           (watch(self, self->door, self->door) ||
            yprof_fail(error, "cannot watch the session's socket: %s", strerror(errno)));
}

void tree_close(tree *self)
{
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->visitors, at));)
        close((int)at->key);
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->watched, at));)
        close((int)at->value - 1);
    yprof_map_release(&self->visitors);
    yprof_map_release(&self->watched);
    strays_close(&self->strays);
    free(self->first_command);
    if (self->door >= 0)
        close(self->door);
    if (self->events >= 0)
        close(self->events);
}
