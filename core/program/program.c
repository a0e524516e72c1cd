/* Everything happens in `step`, whatever woke the loop: a writer, a signal, a new or dead image, or
 * the timer. */
#include "program/program.h"

#include <sys/wait.h>

#include "program/attach/attach.h"
#include "program/attach/attachment.h"
#include "program/children.h"
#include "program/environment.h"
#include "program/launch.h"
#include "program/process_tree.h"
#include "program/signal_probe.h"
#include "program/signals.h"

/* In milliseconds. */
enum {
    POLL_INTERVAL = 1,
    ACTIVE_INTERVAL = 20,
    IDLE_INTERVAL = 100,
    ANNOUNCE_DELAY = 200, /* leftover processes that end by then get no message */
};

/* A look at an idle image costs a few cache misses, so a large tree gets fewer looks. */
enum { IMAGES_PER_MILLISECOND = 2 };

typedef struct listener {
    uint32_t channel;
    program_record_fn *callback;
    void *context;
} listener;

struct program {
    program_setup setup;
    program_outcome outcome;
    environment environment;
    yprof_interner channels; /* a channel's number is its id + 1 */
    YPROF_ARRAY(listener) listeners;

    session_memory memory;
    images images;
    process_tree tree;
    bool recording;
    children children;
    pid_t attached;       /* in place of a first process that is the host's child */
    pid_t first;          /* while it runs */
    uint64_t announce_at; /* when to name the leftover processes; 0 for never */
    bool running;         /* from start to done */
    bool stopping, abandoning;

    uv_async_t wake;
    uv_timer_t timer;
    uv_poll_t poll;
    int open_handles;
    bool closing;
};

static void handle_closed(uv_handle_t *handle)
{
    program *self = handle->data;
    if (--self->open_handles || !self->closing)
        return;
    environment_close(&self->environment);
    yprof_interner_release(&self->channels);
    YPROF_RELEASE(&self->listeners);
    free(self);
}

static void stop_recording(program *self, bool tree_ended)
{
    if (self->recording) {
        uv_close((uv_handle_t *)&self->poll, handle_closed);
        process_tree_close(&self->tree);
        images_close(&self->images, tree_ended);
    }
    self->recording = false;
    session_memory_close(&self->memory);
}

static void stop_running(program *self)
{
    if (self->running) {
        signals_restore();
        signal_probe_stop();
        children_close(&self->children);
    }
    self->running = false;
    uv_timer_stop(&self->timer);
    uv_unref((uv_handle_t *)&self->wake);
}

static void reap(program *self)
{
    int status = 0;
    for (pid_t pid; (pid = children_next());) {
        if (self->recording)
            images_inspect(&self->images, pid);
        if (!children_reap(pid, &status))
            continue;
        if (WIFSTOPPED(status)) {
            if (pid == self->first)
                signals_follow_stop(pid, WSTOPSIG(status));
            continue;
        }
        if (self->recording)
            process_tree_reaped(&self->tree, pid, status);
        if (pid == self->first) {
            self->first = 0;
            self->outcome.ended = true;
            self->outcome.status = shell_status(status);
            self->announce_at = uv_now(self->setup.loop) + ANNOUNCE_DELAY;
        }
    }
}

static void on_timer(uv_timer_t *timer);

static void drain(program *self)
{
    /* Decide before draining, so that the last drain has every event up to the end. */
    const bool ended = self->attached ? !self->tree.watched.count
                                      : !self->first && !children_remain(&self->children);
    const bool last = ended || self->stopping ||
                      (self->attached && !yprof_map_get(&self->tree.watched, self->attached));
    if (last && !ended) {
        process_tree_drain(&self->tree);
        snapshots_finish(self->images.snapshots);
    }
    if (last && self->attached)
        attachment_end(&self->tree);
    self->memory.shared->host_busy = true;
    const bool active = process_tree_drain(&self->tree);
    if (last)
        stop_recording(self, ended);
    else
        snapshots_start_due(self->images.snapshots);
    self->setup.drained(self->setup.context);
    if (!self->recording || self->stopping)
        return;
    self->memory.shared->host_busy = false;
    if (rings_behind(self->images.rings))
        uv_async_send(&self->wake);
    const uint64_t interval =
        active ? ACTIVE_INTERVAL
               : IDLE_INTERVAL + self->images.unfinished.count / IMAGES_PER_MILLISECOND;
    uv_timer_start(&self->timer, on_timer,
                   rings_need_polling(self->images.rings) ? POLL_INTERVAL : interval, 0);
}

static void step(program *self)
{
    if (!self->running)
        return;
    if (signals_forward(self->first) && !self->first)
        self->stopping = true;
    if (!self->attached)
        reap(self);
    if (self->recording)
        drain(self);
    if (self->recording && self->announce_at && uv_now(self->setup.loop) >= self->announce_at) {
        self->announce_at = 0;
        children_announce(&self->children);
    }
    if (self->running && !self->recording && (!self->first || self->abandoning)) {
        stop_running(self);
        self->setup.done(self->setup.context);
    }
}

static void on_timer(uv_timer_t *timer)
{
    step(timer->data);
}

static void on_wake(uv_async_t *wake)
{
    step(wake->data);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    step(poll->data);
}

program *program_new(const program_setup *setup)
{
    program *self = YPROF_NEW(program, 1);
    self->setup = *setup;
    environment_open(&self->environment);
    environment_add_library(&self->environment, setup->runtime);
    uv_async_init(setup->loop, &self->wake, on_wake);
    uv_unref((uv_handle_t *)&self->wake);
    uv_timer_init(setup->loop, &self->timer);
    self->wake.data = self->timer.data = self->poll.data = self;
    self->open_handles = 2;
    return self;
}

void program_preload(program *self, const char *library)
{
    environment_add_library(&self->environment, library);
}

const char *program_getenv(const program *self, const char *name)
{
    return environment_get(&self->environment, name);
}

void program_setenv(program *self, const char *name, const char *value)
{
    environment_set(&self->environment, name, value);
}

void program_share(program *self, const char *key, const char *value)
{
    environment_share(&self->environment, key, value);
}

void program_listen(program *self, const char *channel, program_record_fn *callback, void *context)
{
    const uint32_t number = yprof_intern(&self->channels, channel, strlen(channel)) + 1;
    YPROF_PUSH(&self->listeners, {number, callback, context});
    char *key = yprof_format(SETTING_CHANNEL "%s", channel);
    char *value = yprof_format("%u", number);
    program_share(self, key, value);
    free(key);
    free(value);
}

static void deliver(void *context, uint64_t channel, const yprof_record *record)
{
    program *self = context;
    YPROF_EACH (each, &self->listeners)
        if (each->channel == channel)
            each->callback(each->context, record);
}

static void drain_tree(void *tree)
{
    process_tree_drain(tree);
}

static bool start_recording(program *self, yprof_error *error)
{
    environment *env = &self->environment;
    if (!environment_preload(env, error) ||
        !session_memory_open(&self->memory, env->settings.items, env->settings.count, &self->wake,
                             error))
        return false;
    char name[MAX_SESSION_NAME];
    if (!process_tree_open(&self->tree, &self->images, &self->memory, env, self->attached, name,
                           error)) {
        process_tree_close(&self->tree);
        return false;
    }
    images_open(&self->images, &self->setup, &self->outcome, self->memory.shared, deliver, self);
    self->images.snapshots =
        snapshots_open(&(snapshots_setup){&self->setup, self->images.rings, self->memory.shared,
                                          env, &self->wake, drain_tree, &self->tree});
    self->recording = true;
    environment_set(env, SESSION_VARIABLE, name);
    uv_poll_init(self->setup.loop, &self->poll, self->tree.events);
    self->open_handles++;
    uv_poll_start(&self->poll, UV_READABLE, on_ready);
    return true;
}

/* A stopped host could not release the threads that a snapshot holds. */
static void let_processes_go(void *context)
{
    const program *self = context;
    if (self->recording)
        snapshots_wait(self->images.snapshots);
}

static bool start_first(program *self, char *const *arguments, int *status, yprof_error *error)
{
    self->running = true;
    uv_ref((uv_handle_t *)&self->wake);
    signals_catch(&self->wake, self->setup.kept_signal, let_processes_go);
    children_open(&self->children);
    self->first = launch(arguments, self->environment.variables.items, status, error);
    if (self->first < 0)
        return false;
    signal_probe_start();
    process_tree_set_first(&self->tree, self->first, arguments[0]);
    uv_timer_start(&self->timer, on_timer, IDLE_INTERVAL, 0);
    return true;
}

bool program_start(program *self, char *const *arguments, int *status, yprof_error *error)
{
    int failure = STATUS_NOT_RECORDED;
    if (start_recording(self, error) && start_first(self, arguments, &failure, error))
        return true;
    *status = failure;
    stop_recording(self, false);
    stop_running(self);
    return false;
}

static bool cannot_attach(pid_t pid, int *status, yprof_error *error)
{
    *status = STATUS_NOT_RECORDED;
    return yprof_blame(error, "cannot attach to process %d", pid);
}

bool program_check_attach(pid_t pid, int *status, yprof_error *error)
{
    return attach_check(pid, error) || cannot_attach(pid, status, error);
}

static bool start_attached(program *self, yprof_error *error)
{
    self->running = true;
    uv_ref((uv_handle_t *)&self->wake);
    signals_catch(&self->wake, self->setup.kept_signal, let_processes_go);
    allow_all_descriptors();
    self->images.attached = self->attached;
    /* The runtime works under its root, so the programs that it starts can be given it. */
    char *root = yprof_format("/proc/%d/root", procfs_living_thread(self->attached));
    self->memory.shared->root = root_at(root);
    free(root);
    const char *name = environment_get(&self->environment, SESSION_VARIABLE);
    if (!attach_check_sandbox(self->attached, &self->memory.shared->forbidden_calls, error))
        return false;
    if (attachment_start(&self->tree, name, error))
        return uv_timer_start(&self->timer, on_timer, 0, 0) == 0;
    attachment_end(&self->tree);
    return false;
}

bool program_attach(program *self, pid_t pid, int *status, yprof_error *error)
{
    self->attached = pid;
    if (start_recording(self, error) && start_attached(self, error))
        return true;
    stop_recording(self, false);
    stop_running(self);
    return cannot_attach(pid, status, error);
}

bool program_request_snapshot(program *self, snapshot_request *request, yprof_error *error)
{
    return self->recording ? snapshots_request(self->images.snapshots, request, error)
                           : yprof_fail(error, "the recording has ended");
}

void program_stop(program *self, bool wait)
{
    self->stopping = true;
    self->abandoning |= !wait;
    if (self->running)
        uv_timer_start(&self->timer, on_timer, 0, 0);
}

int64_t program_ring_bytes(const program *self, pid_t pid)
{
    return images_ring_bytes(&self->images, pid);
}

const program_outcome *program_result(const program *self)
{
    return &self->outcome;
}

void program_close(program *self)
{
    if (!self)
        return;
    stop_recording(self, false);
    stop_running(self);
    self->closing = true;
    uv_close((uv_handle_t *)&self->wake, handle_closed);
    uv_close((uv_handle_t *)&self->timer, handle_closed);
}
