#include "program/process_tree.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "program/attach/attach.h"
#include "program/platform.h"
#include "program/procfs.h"
#include "rings/session_socket.h"

/* An epoll event's data is a descriptor, or this bit and the pid of a process that has died. */
#define PROCESS_EXIT ((uint64_t)1 << 32)

typedef YPROF_ARRAY(struct epoll_event) event_list;

static bool watch(const process_tree *self, int descriptor, uint64_t data)
{
    struct epoll_event event = {EPOLLIN, {.u64 = data}};
    return epoll_ctl(self->events, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

/* Closing alone would not do, while a fork of the host holds a copy. */
static void unwatch(const process_tree *self, int descriptor)
{
    epoll_ctl(self->events, EPOLL_CTL_DEL, descriptor, NULL);
    close(descriptor);
}

static void unwatch_process(process_tree *self, pid_t pid)
{
    unwatch(self, (int)yprof_map_remove(&self->watched, pid) - 1);
}

/* False, with errno, if it cannot be done. */
static bool watch_process(process_tree *self, pid_t pid)
{
    const int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return false;
    *yprof_map_slot(&self->watched, pid) = (uint64_t)pidfd + 1;
    if (watch(self, pidfd, PROCESS_EXIT | (uint64_t)pid))
        return true;
    unwatch_process(self, pid);
    return false;
}

/* They are polled, or every process of the system would wake the host. */
static void read_kernel_events(process_tree *self)
{
    kernel_events_read(&self->kernel_events, &self->watched, &self->images->unrecorded);
}

/* Reads the clock so that every exit before that reading is known, and drains up to it. Leaves the
 * other events in `ready`. */
static bool drain_rings(process_tree *self, event_list *ready)
{
    clock_reading now;
    for (bool died = true; died;) {
        YPROF_RESERVE(ready, self->watched.count + self->connections.count + 1);
        now = rings_now(self->images->rings);
        const int count = epoll_wait(self->events, ready->items, (int)ready->capacity, 0);
        ready->count = YPROF_MAX(count, 0);
        died = false;
        YPROF_EACH (event, ready) {
            if (event->data.u64 & PROCESS_EXIT) {
                unwatch_process(self, (pid_t)event->data.u64);
                images_died(self->images, (pid_t)event->data.u64);
                died = true;
            }
        }
    }
    snapshots_collect(self->images->snapshots);
    rings *all = self->images->rings;
    const bool any = rings_drain(all, now);
    while (rings_can_go_on(all) && !snapshots_under_way(self->images->snapshots)) {
        now = rings_now(all);
        if (epoll_wait(self->events, &(struct epoll_event){0}, 1, 0) != 0)
            break;
        rings_drain(all, now);
    }
    rings_settle(all);
    return any;
}

static void add_image(process_tree *self, int connection, const joining_process *process)
{
    yprof_error error;
    int files[FILE_COUNT] = {[FILE_SESSION] = self->memory->file};
    image_memory memory;
    bool made = false;
    if (watch_process(self, process->pid))
        made = image_memory_new(self->memory->shared, &memory, &files[FILE_IMAGE], &error);
    else if (errno == ESRCH)
        return;
    else
        yprof_fail(&error, "cannot watch its process: %s", strerror(errno));

    if (made) {
        images_begin(self->images, process, memory);
        if (!session_socket_reply(connection, files, FILE_COUNT) &&
            session_socket_receive(connection, &(handshake_request){0}))
            memory.image->gave_up = true;
        close(files[FILE_IMAGE]);
        return;
    }
    if (yprof_map_get(&self->watched, process->pid))
        unwatch_process(self, process->pid);
    yprof_blame(&error, "was turned away");
    images_not_recorded(self->images, process->first, process->command, error.text);
}

/* Ends the image that has called exec, and returns its parent. */
static pid_t end_replaced_image(process_tree *self, pid_t pid)
{
    unwatch_process(self, pid);
    const pid_t parent = images_replaced(self->images, pid);
    event_list later = {0};
    drain_rings(self, &later);
    YPROF_RELEASE(&later);
    return parent;
}

static void handle_request(process_tree *self, int connection)
{
    handshake_request request;
    const pid_t pid = session_socket_peer(connection);
    if (!session_socket_receive(connection, &request))
        return;
    if (request.library) {
        if (request.library <= self->environment->files.count)
            session_socket_reply(connection, &self->environment->files.items[request.library - 1],
                                 1);
        return;
    }
    read_kernel_events(self);
    kernel_events_joined(&self->kernel_events, pid);
    unrecorded_asked_to_join(&self->images->unrecorded, pid);
    pid_t parent = request.forked_from;
    const bool replaces = yprof_map_get(&self->watched, pid);
    if (replaces)
        parent = end_replaced_image(self, pid);
    else if (!parent)
        parent = procfs_parent(pid);
    const bool spawned = !replaces && !request.forked_from;
    const bool first = pid == self->first && !self->first_joined;
    self->first_joined |= first;
    char *command = procfs_command(pid);
    add_image(self, connection,
              &(joining_process){pid, request.pid, parent, command, first, spawned, request.fork,
                                 request.forked_from != 0});
    free(command);
}

/* After attaching, orphans do not come to the host. One that was forked has the session's memory,
 * and any other has been announced. */
static bool is_member(const process_tree *self, pid_t pid)
{
    if (yprof_map_get(&self->watched, pid))
        return true;
    if (!self->attached)
        return procfs_is_descendant(pid);
    return pid == self->attached || descends_from_recorded(pid, &self->watched) ||
           yprof_map_get(&self->images->unrecorded.expected, pid) ||
           procfs_maps_file(pid, self->memory->file);
}

static void accept_connections(process_tree *self)
{
    for (int connection; (connection = accept4(self->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (is_member(self, session_socket_peer(connection)) && watch(self, connection, connection))
            *yprof_map_slot(&self->connections, connection) = true;
        else
            close(connection);
    }
}

bool process_tree_drain(process_tree *self)
{
    event_list ready = {0};
    const bool any = drain_rings(self, &ready) || ready.count;
    YPROF_EACH (event, &ready) {
        const int descriptor = (int)event->data.u64;
        if (descriptor == self->socket) {
            accept_connections(self);
        } else {
            handle_request(self, descriptor);
            yprof_map_remove(&self->connections, descriptor);
            unwatch(self, descriptor);
        }
    }
    if (!ready.count) /* else one of them may be just joining */
        forks_expire(&self->images->forks);
    YPROF_RELEASE(&ready);
    read_kernel_events(self);
    if (pid_scan_run(&self->pid_scan, &self->watched, &self->images->unrecorded))
        images_inspect_some(self->images);
    return any;
}

void process_tree_begin_watch(process_tree *self)
{
    self->pid_scan.newest = procfs_newest_pid();
    kernel_events_open(&self->kernel_events, &self->watched);
}

void process_tree_end_watch(process_tree *self)
{
    read_kernel_events(self);
    kernel_events_close(&self->kernel_events, &self->images->unrecorded);
}

void process_tree_set_first(process_tree *self, pid_t pid, const char *command)
{
    self->first = pid;
    self->first_command = yprof_copy(command);
}

void process_tree_reaped(process_tree *self, pid_t pid, int status)
{
    images_reaped(self->images, pid, status);
    if (pid != self->first || self->first_joined)
        return;
    const bool ran = may_have_run(status);
    images_not_recorded(self->images, ran, self->first_command,
                        ran ? NEVER_JOINED : "ended before it could start");
}

bool process_tree_open(process_tree *self, images *tree_images, const session_memory *memory,
                       const environment *env, pid_t attached, char name[MAX_SESSION_NAME],
                       yprof_error *error)
{
    *self = (process_tree){tree_images,
                           memory,
                           env,
                           session_socket_new(),
                           epoll_create1(EPOLL_CLOEXEC),
                           .kernel_events.socket = -1,
                           .attached = attached,
                           .first = attached};
    if ((attached && self->socket >= 0 && !attach_move_socket(attached, self->socket, error)) ||
        !session_socket_listen(self->socket, name, error))
        return false;
    if (self->events < 0 || !watch(self, self->socket, self->socket))
        return yprof_fail(error, "cannot watch the session's socket: %s", strerror(errno));
    if (attached)
        self->pid_scan.newest = procfs_newest_pid();
    else
        process_tree_begin_watch(self);
    return check_platform(error);
}

void process_tree_close(process_tree *self)
{
    process_tree_end_watch(self);
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->connections, at));)
        close((int)at->key);
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->watched, at));)
        close((int)at->value - 1);
    yprof_map_release(&self->connections);
    yprof_map_release(&self->watched);
    pid_scan_close(&self->pid_scan);
    free(self->first_command);
    if (self->socket >= 0)
        close(self->socket);
    if (self->events >= 0)
        close(self->events);
}
