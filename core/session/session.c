#include "session/session.h"

#include "base/log.h"
#include "session/interrupts.h"
#include "session/recording.h"
#include "session/reporting.h"
#include "session/store_place.h"

/* Seconds that queries and scripts get to notice an interrupt. */
enum { PATIENCE = 2 };

static bool open_plugins(session *self, yprof_error *error)
{
    EACH_MEMBER (member, &self->plugins, ROLE_ANY)
        if (!instance_open(member, &self->services, error))
            return false;
    return true;
}

/* All that can be found wrong before anything is started or written. */
static bool prepare(session *self, store_place *place, int *status, yprof_error *error)
{
    const plan *planned = self->plan;
    *status = STATUS_BAD_INPUT;
    if (!lineup_assemble(&self->plugins, planned, error))
        return false;
    script_set_opening(planned->script, planned->open ? self->plugins.store->plugin.path : NULL,
                       &planned->wrappers);
    if (planned->run.count && !program_check(planned->run.items[0], status, error))
        return false;
    *status = STATUS_BAD_INPUT;
    if (!planned->open &&
        (!script_prepare(planned->script, error) || !store_place_choose(place, self, error)))
        return false;
    return reporting_check(self, error) && open_plugins(self, error);
}

static int report(session *self)
{
    interrupts_catch(self->plan->script, PATIENCE);
    return interrupted() ? STATUS_BAD_INPUT : reporting_run(self, true);
}

static int record_and_report(session *self, store_place *place)
{
    const recording_outcome recorded = recording_run(self);
    place->fate = recorded.began ? STORE_KEPT : recorded.created ? STORE_EMPTY : STORE_UNUSED;
    if (recorded.failed)
        return recorded.status;
    const int reported = report(self);
    if (self->plugins.temporary && reported != STATUS_BAD_INPUT)
        place->fate = STORE_UNUSED;
    return recorded.status ? recorded.status : reported;
}

int session_run(const plan *planned)
{
    session self = {.plan = planned, .services = {.loop = &self.loop}};
    const int refused = uv_loop_init(&self.loop);
    if (refused) {
        log_message("cannot start: %s", uv_strerror(refused));
        return STATUS_BAD_INPUT;
    }
    store_place place = {0};
    yprof_error error;
    int status = STATUS_OK;
    if (!prepare(&self, &place, &status, &error))
        log_message("%s", error.text);
    else
        status = planned->open ? report(&self) : record_and_report(&self, &place);

    interrupts_detach();
    script_close(planned->script);
    lineup_release(&self.plugins);
    store_place_leave(&place, planned->quiet);
    uv_run(&self.loop, UV_RUN_DEFAULT);
    uv_loop_close(&self.loop);
    return status;
}
