#include <time.h>

#include "base/log.h"
#include "heap/heap.h"
#include "plugins/open_store.h"
#include "plugins/watches.h"
#include "query/sites.h"
#include "session/interrupts.h"
#include "session/recording_state.h"

enum { SECOND = 1000000000, COMMIT_PERIOD = SECOND / 2, NAMING_POLL = SECOND / 50 };

const char *recording_subject(const session *running)
{
    if (running->plan->attach)
        return running->plan->attach_name;
    if (running->plan->run.count)
        return running->plan->run.items[0];
    const instance *reader = plugin_set_next(&running->plugins, NULL, ROLE_SOURCE);
    return instance_path(reader) ? instance_path(reader) : reader->plugin.entry.name;
}

int64_t recording_elapsed(const recording *self)
{
    return (int64_t)uv_hrtime() - self->session->services.origin;
}

static void log_failure(recording *self, const yprof_error *error)
{
    log_message("%s", error->text);
    self->stopping = self->outcome.failed = true;
    self->outcome.status = self->failure_status;
}

void recording_fail(recording *self, const yprof_error *error)
{
    log_failure(self, error);
    if (!self->finished)
        recorder_incomplete(self->session->services.recorder, error->text, 0);
}

static void plugin_failed(void *context, const yprof_error *error)
{
    recording_fail(context, error);
}

static void pass_rows(void *context, const yprof_batch *batch)
{
    EACH_PLUGIN (sink, (const plugin_set *)context, ROLE_BATCH_SINK)
        INSTANCE_NOTIFY(sink, sink->plugin.sink.write, batch);
}

static void pass_blocks(void *context, const yprof_batch *batch)
{
    EACH_PLUGIN (sink, (const plugin_set *)context, ROLE_BATCH_SINK)
        INSTANCE_NOTIFY(sink, sink->plugin.sink.write_heap, batch);
}

static void tap(plugin_set *plugins, recorder *from)
{
    bool rows = false;
    bool blocks = false;
    EACH_PLUGIN (sink, plugins, ROLE_BATCH_SINK) {
        rows |= sink->plugin.sink.write != NULL;
        blocks |= sink->plugin.sink.write_heap != NULL;
    }
    recorder_set_sinks(from, rows ? pass_rows : NULL, blocks ? pass_blocks : NULL, plugins);
}

bool recording_start(recording *self)
{
    const plugin_set *plugins = &self->session->plugins;
    EACH_PLUGIN (sink, plugins, ROLE_BATCH_SINK)
        if (!self->stopping)
            INSTANCE_NOTIFY(sink, sink->plugin.sink.start);
    EACH_PLUGIN (source, plugins, ROLE_SOURCE)
        if (!self->stopping)
            INSTANCE_NOTIFY(source, source->plugin.source.start);
    /* The store opens, with the sources' heaps, from the moment that the program starts. */
    if (!self->stopping)
        recorder_commit(self->session->services.recorder, 0, true);
    return !self->stopping;
}

static void commit_if_due(recording *self, int64_t time, bool urgent)
{
    const services *shared = &self->session->services;
    const int64_t every = self->session->plan->every;
    const int64_t period = every ? YPROF_MIN(every, COMMIT_PERIOD) : COMMIT_PERIOD;
    const int64_t now = recording_elapsed(self);
    if (!urgent && now - self->committed < period && !recorder_commit_due(shared->recorder))
        return;
    self->committed = now;
    if (shared->resolver)
        resolver_collect(shared->resolver, 0);
    if (urgent || every) /* live reports show the duration */
        recorder_commit(shared->recorder, time, false);
    else
        recorder_commit_changes(shared->recorder, time);
}

void recording_checkpoint(recording *self, int64_t time, bool urgent)
{
    const services *shared = &self->session->services;
    if (self->stopping)
        return;
    const recorder_state state = recorder_check(shared->recorder);
    if (state == RECORDER_FULL)
        log_message(
            "recording stops here: the store has reached its max_size, or the disk is nearly full");
    self->stopping = state != RECORDER_OK;
    if (!self->stopping)
        commit_if_due(self, time, urgent);
}

/* Naming can take long, as when it waits for a download, so commits go on meanwhile. */
static void finish_naming(recording *self, int64_t time)
{
    const services *shared = &self->session->services;
    while (!resolver_collect(shared->resolver, NAMING_POLL)) {
        if (interrupted()) {
            resolver_cancel(shared->resolver);
            recorder_cut_naming(shared->recorder);
            break;
        }
        if (recorder_check(shared->recorder) != RECORDER_FAILED)
            commit_if_due(self, time, false);
    }
}

/* Batch sinks stop last: they may block, and the store must not depend on them. */
void recording_finish(recording *self, int64_t time)
{
    const services *shared = &self->session->services;
    const plugin_set *plugins = &self->session->plugins;
    if (self->finished)
        return;
    EACH_PLUGIN (item, plugins, ROLE_ANY)
        watches_stop(item);
    EACH_PLUGIN (source, plugins, ROLE_SOURCE)
        INSTANCE_NOTIFY(source, source->plugin.source.stop);
    heap_store_image_peaks(shared->recorder);
    if (shared->resolver)
        finish_naming(self, time);
    self->finished = self->stopping = true;
    yprof_error error;
    if (!recorder_finish(shared->recorder, time, error_clear(&error))) {
        instance_blame(plugins->store, &error);
        log_failure(self, &error);
    }
    EACH_PLUGIN (sink, plugins, ROLE_BATCH_SINK)
        INSTANCE_NOTIFY(sink, sink->plugin.sink.stop);
    EACH_PLUGIN (item, plugins, ROLE_ANY)
        watches_stop(item);
}

static bool discard_chunk(void *self, const yprof_chunk *chunk, yprof_error *error)
{
    (void)self, (void)chunk, (void)error;
    return true;
}

static bool discard_commit(void *self, yprof_error *error)
{
    (void)self, (void)error;
    return true;
}

/* A session that only feeds batch sinks may run for months, and must not fill a disk. */
static store destination(const plugin_set *plugins)
{
    static const yprof_store nowhere = {sizeof nowhere, .put = discard_chunk,
                                        .commit = discard_commit};
    return plugins->unread ? (store){&nowhere, NULL} : store_of(plugins->store);
}

static recorder *open_recorder(session *running)
{
    const plan *planned = running->plan;
    char *command = planned->run.count
                        ? string_list_join(&planned->run, " ")
                        : yprof_copy(planned->attach_command ?: recording_subject(running));
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    running->services.origin = (int64_t)uv_hrtime();
    recorder *opened = recorder_open(destination(&running->plugins), command,
                                     (int64_t)wall.tv_sec * SECOND + wall.tv_nsec);
    free(command);
    YPROF_EACH (pattern, &planned->wrappers)
        names_add_rule(recorder_names(opened), *pattern);
    tap(&running->plugins, opened);
    return opened;
}

recording_outcome recording_run(session *running)
{
    const bool runs = plan_records_program(running->plan);
    recording self = {running, .failure_status = runs ? STATUS_RECORDING_FAILED : STATUS_BAD_INPUT};
    services *shared = &running->services;
    shared->failed = plugin_failed;
    shared->context = &self;
    shared->recorder = open_recorder(running);
    if (runs)
        record_program(&self);
    else
        import_files(&self);
    recorder_close(shared->recorder);
    *shared = (services){shared->loop, shared->origin};
    return self.outcome;
}
