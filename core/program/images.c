#include "program/images.h"

#include <sys/wait.h>

enum { NO_STATUS = -1 };

typedef struct image {
    yprof_image public; /* it owns the command */
    pid_t parent;
    bool first;
    pid_namespace namespace;
    process_stat last_seen; /* while it surely ran its program */
    bool exec_noticed;      /* one that no hook saw */
    bool has_known_child;
    bool has_reaped;      /* by the kernel's account */
    pid_t vanished_child; /* the last one */
    shared_image *shared;
    ring_set *ring_set;
    bool ended;
    bool replaced;     /* the next image of its process has joined */
    int status;        /* from wait */
    int zombie_status; /* the same, from /proc */
} image;

int shell_status(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static image *image_of(const images *self, pid_t pid)
{
    return (image *)yprof_map_get(&self->unfinished, pid);
}

static void image_free(image *gone)
{
    free((char *)gone->public.command);
    free(gone);
}

void images_not_recorded(images *self, bool first, const char *command, const char *cause)
{
    yprof_error reason;
    yprof_fail(&reason, "%.200s %s", command, cause);
    if (first) {
        self->outcome->failed = true;
        self->outcome->cause = reason;
    }
    unrecorded_report(&self->unrecorded, &reason);
}

/* Matches a new image with what its parent has said, or will say, about its process. */
static void introduce(images *self, image *begun, const joining_process *process)
{
    image *parent = image_of(self, process->parent);
    if (parent)
        parent->has_known_child = true;
    process_key key = (process_key)process->pid;
    if (process->own_pid != process->pid)
        key =
            pid_namespaces_add(&self->namespaces, process->pid,
                               parent ? parent->namespace : (pid_namespace){0}, &begun->namespace);
    if (process->spawned)
        unrecorded_joined(&self->unrecorded, process->pid, key);
    unrecorded_ignore(&self->unrecorded, process->pid);
    unrecorded_ignore(&self->unrecorded, key);
    const process_stat status = procfs_stat(process->pid);
    begun->last_seen = status;
    begun->has_known_child = yprof_map_remove(&self->parents, process->pid) || status.has_reaped;
}

uint64_t images_hook_state(const images *self, pid_t pid)
{
    const image *found = image_of(self, pid);
    return found ? found->shared->hook_state : 0;
}

int64_t images_ring_bytes(const images *self, pid_t pid)
{
    const image *found = image_of(self, pid);
    return found ? ring_set_resident_bytes(found->ring_set) : 0;
}

static void report_unknown_child(images *self, const image *parent)
{
    if (parent->public.pid == self->attached)
        return;
    images_not_recorded(self, false, parent->public.command,
                        "started a process that " NEVER_JOINED);
}

/* A process that exits past the hooks, under a name that it never took, has called exec past them
 * too. */
static void check_last_name(images *self, image *ended, const process_stat *status)
{
    if (ended->exec_noticed || ended->shared->exit_reason || ended->shared->renamed ||
        !ended->last_seen.stack_start || !may_have_run(status->status) ||
        strcmp(status->name, ended->last_seen.name) == 0)
        return;
    ended->exec_noticed = true;
    images_not_recorded(self, false, ended->public.command,
                        "replaced itself with a program that " NEVER_JOINED);
}

void images_inspect(images *self, pid_t pid)
{
    image *found = image_of(self, pid);
    if (!found)
        return;
    const process_stat status = procfs_stat(pid);
    found->has_reaped |= status.has_reaped;
    if (status.has_ended) {
        found->zombie_status = status.status;
        check_last_name(self, found, &status);
    } else if (status.stack_start && status.stack_start == found->last_seen.stack_start) {
        found->last_seen = status;
    } else if (!found->ended && found->last_seen.stack_start && status.stack_start) {
        found->exec_noticed = true;
        unrecorded_sighted(&self->unrecorded, pid, true);
    }
}

void images_inspect_some(images *self)
{
    enum { AT_ONCE = 4 };
    const size_t first = self->next_inspected < self->unfinished.count ? self->next_inspected : 0;
    size_t index = 0;
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->unfinished, at)); index++)
        if (index - first < AT_ONCE)
            images_inspect(self, (pid_t)at->key);
    self->next_inspected = first + AT_ONCE;
}

/* Once its records have been read. */
static void check_children(images *self, const image *parent)
{
    if (parent->has_reaped && !parent->has_known_child)
        report_unknown_child(self, parent);
}

static image_origin origin_of(const images *self, const joining_process *process,
                              bool fork_was_seen)
{
    if (process->first && self->attached)
        return ORIGIN_ATTACHED;
    return fork_was_seen ? ORIGIN_FORK : process->forked ? ORIGIN_UNSEEN_FORK : ORIGIN_EXEC;
}

void images_begin(images *self, const joining_process *process, image_memory memory)
{
    shared_image *shared = memory.image;
    shared->pid = process->pid;
    shared->first = process->first && !self->attached;
    recorder *trace = self->host->recorder;
    const int64_t time = rings_now(self->rings).time;
    const uint32_t id =
        recorder_begin_image(trace, process->pid, process->parent, process->command, time);
    image *begun = YPROF_NEW(image, 1);
    *begun = (image){.public = {id, recorder_add_thread(trace, id, process->own_pid), process->pid,
                                time, yprof_copy(process->command)},
                     .parent = process->parent,
                     .first = process->first,
                     .shared = shared,
                     .status = NO_STATUS,
                     .zombie_status = NO_STATUS};
    shared->id = id;
    introduce(self, begun, process);
    const bool fork_was_seen = forks_joined(&self->forks, process->fork, begun->public.thread);
    const image_origin origin = origin_of(self, process, fork_was_seen);
    const image *parent = process->forked ? image_of(self, process->parent) : NULL;
    begun->ring_set = rings_add(
        self->rings, &(ring_set_setup){memory, begun->public, process->own_pid, begun,
                                       origin == ORIGIN_ATTACHED || origin == ORIGIN_UNSEEN_FORK,
                                       parent ? parent->ring_set : NULL});
    snapshots_add_image(self->snapshots,
                        &(snapshot_subject){&begun->public, shared, begun->ring_set,
                                            process->own_pid != process->pid, origin,
                                            (uint32_t)(process->fork >> 32)});
    *yprof_map_slot(&self->unfinished, process->pid) = (uintptr_t)begun;
    yprof_map_remove(&self->unreaped, process->pid);
    self->host->image_began(self->host->context, &begun->public);
}

void images_died(images *self, pid_t pid)
{
    image *dead = image_of(self, pid);
    dead->ended = true;
    if (!dead->has_known_child || !dead->shared->exit_reason)
        images_inspect(self, pid);
    ring_set_end(dead->ring_set, dead->shared->exit_reason ? dead->shared->exit_ticks : 0);
}

pid_t images_replaced(images *self, pid_t pid)
{
    images_died(self, pid);
    image *before = image_of(self, pid);
    before->replaced = true;
    return before->parent;
}

static void record_status(images *self, uint32_t id, int64_t time, int status)
{
    recorder_end_image(self->host->recorder, id, time,
                       WIFSIGNALED(status) ? IMAGE_KILLED : IMAGE_EXITED, shell_status(status));
}

static void expect_next_program(images *self, const image *ended)
{
    char path[MAX_PATH_TEXT];
    memcpy(path, ended->shared->next_program, sizeof path);
    path[sizeof path - 1] = '\0';
    unrecorded_expect(&self->unrecorded, (pid_t)ended->public.pid, path);
    if (ended->status != NO_STATUS)
        unrecorded_ended(&self->unrecorded, (pid_t)ended->public.pid, ended->status);
}

static void record_ending(images *self, const image *ended, int64_t time)
{
    const uint32_t id = ended->public.id;
    const exit_reason reason = ended->shared->exit_reason;
    if (ended->shared->gave_up) { /* its frees are missing, so nothing is known to have leaked */
        recorder_end_image(self->host->recorder, id, time, IMAGE_RUNNING, YPROF_NIL);
    } else if (ended->replaced || reason == REASON_EXEC) {
        recorder_end_image(self->host->recorder, id, time, IMAGE_EXECED, YPROF_NIL);
        if (!ended->replaced)
            expect_next_program(self, ended);
    } else if (ended->status != NO_STATUS) {
        record_status(self, id, time, ended->status);
    } else {
        if (reason == REASON_EXIT)
            record_status(self, id, time, W_EXITCODE((uint8_t)ended->shared->exit_status, 0));
        else
            recorder_end_image(self->host->recorder, id, time, IMAGE_VANISHED, YPROF_NIL);
        *yprof_map_slot(&self->unreaped, ended->public.pid) = (uint64_t)id + 1;
        image *parent = image_of(self, ended->parent);
        if (parent && reason != REASON_EXIT)
            parent->vanished_child = (pid_t)ended->public.pid;
    }
}

static void finish_image(void *context, void *owner, int64_t time)
{
    images *self = context;
    image *ended = owner;
    ended->public.time = time;
    snapshots_image_ended(self->snapshots, ended->public.id,
                          ended->replaced || ended->shared->exit_reason == REASON_EXEC,
                          ended->status != NO_STATUS ? ended->status : ended->zombie_status);
    self->host->image_ended(self->host->context, &ended->public);
    record_ending(self, ended, time);
    check_children(self, ended);
    if (ended->replaced && ended->has_known_child)
        *yprof_map_slot(&self->parents, ended->public.pid) = true;
    yprof_map_remove(&self->unfinished, ended->public.pid);
    image_free(ended);
}

/* `event` is the parent's report of the status, or NULL. The image ends at that event at the
 * latest, so that its blocks are in no later peak. */
static void handle_status(images *self, pid_t pid, int status, const process_event *event)
{
    const uint64_t known = yprof_map_remove(&self->unreaped, pid);
    image *unfinished = image_of(self, pid);
    if (unfinished) {
        unfinished->status = status;
        if (event)
            rings_finish_early(self->rings, unfinished->ring_set, event);
    } else if (known) {
        record_status(self, (uint32_t)(known - 1), 0, status);
        snapshots_image_reaped(self->snapshots, (uint32_t)(known - 1), status);
    }
    unrecorded_ended(&self->unrecorded, pid, status);
}

void images_reaped(images *self, pid_t pid, int status)
{
    handle_status(self, pid, status, NULL);
}

/* system and pclose give the shell's status but not its pid, so look for a child that fits. One
 * that set an exit reason has its status already. */
static void handle_shell_status(images *self, const image *parent, int status,
                                const process_event *event)
{
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->unfinished, at));) {
        const image *child = (const image *)at->value;
        if (child->parent == parent->public.pid && child->ended && !child->shared->exit_reason &&
            child->status == NO_STATUS && WIFSIGNALED(status)) {
            handle_status(self, (pid_t)child->public.pid, status, event);
            return;
        }
    }
    if (WIFSIGNALED(status) && yprof_map_get(&self->unreaped, parent->vanished_child))
        handle_status(self, parent->vanished_child, status, event);
}

static void report_incomplete(images *self, const image *sender, const char *cause)
{
    const char *command = sender->public.command;
    yprof_error reason;
    yprof_fail(&reason, "%.*s %s", (int)YPROF_MIN(strcspn(command, " "), 200), command, cause);
    recorder_incomplete(self->host->recorder, reason.text, 0);
}

static void handle_reaped(images *self, const image *parent, const process_event *record)
{
    reaped_child child;
    if (record->size != sizeof child)
        return;
    memcpy(&child, record->data, sizeof child);
    if (!record->pid) {
        handle_shell_status(self, parent, child.status, record);
        return;
    }
    const process_key key =
        pid_namespaces_find(&self->namespaces, parent->namespace, (pid_t)record->pid, true);
    if (!unrecorded_knows(&self->unrecorded, key) && !child.may_be_thread &&
        may_have_run(child.status))
        report_unknown_child(self, parent);
    if (is_host_pid(key))
        handle_status(self, (pid_t)key, child.status, record);
    else
        unrecorded_ended(&self->unrecorded, key, child.status);
}

static void handle_child_event(images *self, image *sender, const process_event *record)
{
    if (record->kind == RECORD_FORKING) {
        forks_begin(&self->forks, sender->public.thread,
                    (uint64_t)sender->public.id << 32 | (uint32_t)record->pid);
        return;
    }
    sender->has_known_child = true;
    const process_key key =
        pid_namespaces_find(&self->namespaces, sender->namespace, (pid_t)record->pid, false);
    if (record->kind == RECORD_SPAWNED)
        unrecorded_spawned(&self->unrecorded, key, record->data);
    else if (record->kind == RECORD_LAUNCHER)
        self->unrecorded.launchers--;
    else if (record->kind == RECORD_NOT_SPAWNED)
        unrecorded_ignore(&self->unrecorded, key);
    else
        handle_reaped(self, sender, record);
}

static void handle_process_event(void *context, void *owner, const process_event *record)
{
    images *self = context;
    image *sender = owner;
    if (record->kind == RECORD_REFUSED || (record->kind == RECORD_INCOMPLETE && record->pid))
        snapshots_image_incomplete(self->snapshots, sender->public.id);
    if (record->kind == RECORD_SNAPSHOT) {
        snapshots_image_exits(self->snapshots, sender->public.id, record);
    } else if (record->kind == RECORD_REFUSED) {
        images_not_recorded(self, sender->first, sender->public.command, record->data);
    } else if (record->kind == RECORD_INCOMPLETE) {
        report_incomplete(self, sender, record->data);
    } else if (record->kind == RECORD_HOOKS) {
        hook_planner_handle(&self->planner, (pid_t)sender->public.pid, record->pid, record->data,
                            record->size);
    } else {
        handle_child_event(self, sender, record);
    }
}

void images_open(images *self, const program_setup *host, program_outcome *outcome,
                 shared_session *session, message_fn *message, void *context)
{
    *self = (images){.host = host,
                     .outcome = outcome,
                     .unrecorded.recorder = host->recorder,
                     .forks.recorder = host->recorder};
    self->planner.store = &session->plans;
    self->rings = rings_new(&(rings_setup){.recorder = host->recorder,
                                           .resolver = host->resolver,
                                           .session = session,
                                           .origin = host->origin,
                                           .message = message,
                                           .message_context = context,
                                           .context = self,
                                           .process_event = handle_process_event,
                                           .finished = finish_image});
}

void images_close(images *self, bool tree_ended)
{
    snapshots_close(self->snapshots);
    forks_close(&self->forks);
    unrecorded_finish(&self->unrecorded, tree_ended);
    rings_free(self->rings);
    hook_planner_release(&self->planner);
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->unfinished, at));) {
        check_children(self, (image *)at->value);
        image_free((image *)at->value);
    }
    pid_namespaces_close(&self->namespaces);
    yprof_map_release(&self->parents);
    yprof_map_release(&self->unfinished);
    yprof_map_release(&self->unreaped);
}
