#include "session/session.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "session/interrupts.h"
#include "session/recording.h"
#include "session/reporting.h"
#include "session/store_file.h"

/* Seconds that queries and scripts get to notice an interrupt. */
enum { REPORT_GRACE_SECONDS = 2 };

static bool open_plugins(session *self, yprof_error *error)
{
    EACH_PLUGIN (item, &self->plugins, ROLE_ANY)
        if (!instance_open(item, &self->services, error))
            return false;
    return true;
}

/* All that can be found wrong before anything is started or written. */
static bool prepare(session *self, store_file *file, int *status, yprof_error *error)
{
    const plan *planned = self->plan;
    *status = STATUS_BAD_INPUT;
    if (!plugin_set_load(&self->plugins, planned, error))
        return false;
    script_set_open_options(planned->script,
                            planned->open ? self->plugins.store->plugin.path : NULL,
                            &planned->wrappers);
    if (planned->run.count && !program_check(planned->run.items[0], status, error))
        return false;
    if (planned->attach && !program_check_attach(planned->attach, status, error))
        return false;
    *status = STATUS_BAD_INPUT;
    if (!planned->open &&
        (!script_prepare(planned->script, error) || !store_file_choose(file, self, error)))
        return false;
    return reporting_check(self, error) && open_plugins(self, error);
}

static int report(session *self)
{
    interrupts_catch(self->plan->script, REPORT_GRACE_SECONDS);
    return interrupted() ? STATUS_BAD_INPUT : reporting_run(self, true);
}

static int record_and_report(session *self, store_file *file)
{
    yprof_error error;
    if (!store_file_create(file, self, &error)) {
        log_message("%s", error.text);
        return STATUS_BAD_INPUT;
    }
    const recording_outcome recorded = recording_run(self);
    if (recorded.began)
        store_file_keep(file, self, recorded.failed);
    if (recorded.failed)
        return recorded.status;
    const int reported = report(self);
    if (self->plugins.temporary && reported != STATUS_BAD_INPUT)
        file->state = STORE_UNUSED;
    return recorded.status ? recorded.status : reported;
}

/* libuv aborts if it cannot make its first pipe, which comes after the loop's own descriptors. */
static int open_loop(uv_loop_t *loop)
{
    int spare[4];
    size_t count = 0;
    while (count < YPROF_COUNT(spare) && (spare[count] = dup(STDERR_FILENO)) >= 0)
        count++;
    const int refused = count < YPROF_COUNT(spare) ? uv_translate_sys_error(errno) : 0;
    while (count > 0)
        close(spare[--count]);
    return refused ? refused : uv_loop_init(loop);
}

int session_run(const plan *planned)
{
    session self = {.plan = planned, .services = {.loop = &self.loop}};
    const int refused = open_loop(&self.loop);
    if (refused) {
        log_message("cannot start: %s", uv_strerror(refused));
        return STATUS_BAD_INPUT;
    }
    store_file file = {0};
    yprof_error error;
    int status = STATUS_OK;
    if (!prepare(&self, &file, &status, &error))
        log_message("%s", error.text);
    else
        status = planned->open ? report(&self) : record_and_report(&self, &file);

    interrupts_detach();
    script_close(planned->script);
    plugin_set_release(&self.plugins);
    store_file_close(&file, planned->quiet);
    uv_run(&self.loop, UV_RUN_DEFAULT);
    uv_loop_close(&self.loop);
    return status;
}
