#include "gpu_timer.h"

#include <stdatomic.h>

#include "session.h"

enum { CALIBRATION_INTERVAL = 1000000000, MAX_FAILED_CALIBRATIONS = 8, CLOCK_SLACK = 2000000 };

/* A compatibility profile and EXT_disjoint_timer_query let a program choose names without
 * generating them, and any program may delete a name twice. Those are small, so the small ones are
 * generated first, and given back. */
static void generate_queries(gpu_timer *self)
{
    unsigned small[4096];
    const int skipped = sizeof small / sizeof *small;
    self->gl.GenQueries(skipped, small);
    self->gl.GenQueries(2 * MAX_SEGMENTS, &self->queries[0][0]);
    self->gl.DeleteQueries(skipped, small);
}

/* While a display list is open, the command would become part of it. */
static bool stamp(const gpu_timer *self, unsigned query)
{
    if (self->gl.compatibility && gl_integer(&self->gl, GL_LIST_INDEX))
        return false;
    self->gl.QueryCounter(query, GL_TIMESTAMP);
    return true;
}

void gpu_timer_resume(gpu_timer *self)
{
    if (self->open || !self->whole)
        return;
    const uint32_t at = self->next % MAX_SEGMENTS;
    self->open = self->next - self->oldest < MAX_SEGMENTS && stamp(self, self->queries[at][0]);
    self->whole = self->open;
    if (self->open)
        self->segments[at] = (segment){.opened = monotonic_now()};
}

void gpu_timer_pause(gpu_timer *self)
{
    if (!self->open)
        return;
    const uint32_t at = self->next++ % MAX_SEGMENTS;
    self->open = false;
    self->whole &= stamp(self, self->queries[at][1]);
    self->segments[at].closed = monotonic_now();
}

/* llvmpipe can deadlock if its display is closed with work under way, which the stamps are. */
void gpu_timer_release(const gpu_timer *self)
{
    const gl_api *gl = &self->gl;
    const unsigned last = self->queries[(self->next - 1) % MAX_SEGMENTS][1];
    if (self->state != TIMER_READY || !gl->software || !gl->IsQuery(last) ||
        (gl->has_query_buffer && gl_integer(gl, GL_QUERY_BUFFER_BINDING)))
        return;
    uint64_t unused = 0;
    gl->GetQueryObjectui64v(last, GL_QUERY_RESULT, &unused);
}

uint64_t gpu_timer_end_frame(gpu_timer *self)
{
    static _Atomic uint64_t serials;
    const bool was_open = self->open;
    gpu_timer_pause(self);
    if (!was_open || !self->whole) {
        self->next = self->unswapped;
        return 0;
    }
    self->unswapped = self->next;
    return self->segments[(self->next - 1) % MAX_SEGMENTS].serial = ++serials;
}

/* ---- Results ---- */

/* `later - earlier` on a counter that may wrap. */
static int64_t gpu_difference(const gpu_timer *self, uint64_t later, uint64_t earlier)
{
    const uint64_t mask = self->gl.counter_mask;
    const uint64_t ahead = (later - earlier) & mask;
    return ahead <= mask / 2 ? (int64_t)ahead : -(int64_t)((earlier - later) & mask);
}

/* A counter of 30 bits wraps in a second, so the stamp is compared with the GPU's clock as it was
 * at the submission. Without that clock, the work is taken to end then. */
static int64_t time_of(const gpu_timer *self, uint64_t stamped, const segment *part)
{
    const uint64_t submitted = self->calibration + (uint64_t)(part->closed - self->calibrated_at);
    return part->closed + (self->calibrated_at ? gpu_difference(self, stamped, submitted) : 0);
}

/* A slow answer is of no use. The thread may have been preempted, but a driver may also wait for
 * the GPU to give it, so after a few in a row it is not asked again. */
static void calibrate(gpu_timer *self, int64_t now)
{
    if (!self->gl.GetInteger64v || self->failed_calibrations == MAX_FAILED_CALIBRATIONS ||
        now - self->calibrated_at < CALIBRATION_INTERVAL)
        return;
    int64_t gpu_now = 0;
    const int64_t before = monotonic_now();
    self->gl.GetInteger64v(GL_TIMESTAMP, &gpu_now);
    const int64_t after = monotonic_now();
    if (gpu_now && after - before < CLOCK_SLACK / 10) {
        self->calibration = (uint64_t)gpu_now;
        self->calibrated_at = after;
        self->failed_calibrations = 0;
    } else if (++self->failed_calibrations == MAX_FAILED_CALIBRATIONS) {
        self->calibrated_at = 0; /* the clocks would drift apart */
    }
}

/* A query that the program has deleted counts as available, with no result. */
static bool read_stamp(const gl_api *gl, unsigned query, uint64_t *result)
{
    unsigned available = false;
    if (!gl->IsQuery(query))
        return true;
    gl->GetQueryObjectuiv(query, GL_QUERY_RESULT_AVAILABLE, &available);
    if (available)
        gl->GetQueryObjectui64v(query, GL_QUERY_RESULT, result);
    return available;
}

/* llvmpipe stamps each tile as it comes to it and keeps the last, so a first stamp that is flushed
 * with the work reads nearly as late as the second. The work began with that flush. */
static int64_t software_duration(const gpu_timer *self, const segment *part, int64_t end,
                                 int64_t stamped)
{
    const int64_t since_flush =
        end - (part->closed > self->last_end ? part->closed : self->last_end);
    return since_flush > stamped ? since_flush : stamped;
}

/* False if it is not available yet. */
static bool read_segment(gpu_timer *self, uint32_t at)
{
    const segment *part = &self->segments[at];
    uint64_t first = 0;
    uint64_t second = 0;
    if (!read_stamp(&self->gl, self->queries[at][1], &second) ||
        !read_stamp(&self->gl, self->queries[at][0], &first))
        return false;
    /* llvmpipe's clock is CLOCK_MONOTONIC. */
    const int64_t end = self->gl.software ? (int64_t)second : time_of(self, second, part);
    int64_t duration = gpu_difference(self, second, first);
    if (self->gl.software)
        duration = software_duration(self, part, end, duration);
    /* Asking whether the GPU's clock was disjoint would take that answer from the program. */
    const bool may_have_wrapped = (uint64_t)(part->closed - part->opened) > self->gl.counter_mask;
    const bool plausible = first && second && duration >= 0 && !may_have_wrapped &&
                           duration <= monotonic_now() - part->opened + CLOCK_SLACK;
    self->sum = plausible && self->sum >= 0 ? self->sum + duration : -1;
    self->last_end = end;
    if (part->serial) {
        const message result = {MESSAGE_GPU_TIME, .gpu = {part->serial, part->closed, end,
                                                          self->sum > 0 ? self->sum : 0}};
        send_message(&result, NULL);
        self->sum = 0;
    }
    return true;
}

/* With a query buffer bound, a result would be written into that. One that another context has
 * deleted could not be bound again. */
static void read_results(gpu_timer *self)
{
    const gl_api *gl = &self->gl;
    const unsigned bound =
        gl->has_query_buffer ? (unsigned)gl_integer(gl, GL_QUERY_BUFFER_BINDING) : 0;
    if (bound && !gl->IsBuffer(bound))
        return;
    if (bound)
        gl->BindBuffer(GL_QUERY_BUFFER, 0);
    while (self->oldest != self->unswapped && read_segment(self, self->oldest % MAX_SEGMENTS))
        self->oldest++;
    if (bound)
        gl->BindBuffer(GL_QUERY_BUFFER, bound);
}

void gpu_timer_begin_frame(gpu_timer *self, gl_loader *load)
{
    if (self->state == TIMER_NEW) {
        self->state = gl_load(&self->gl, load) ? TIMER_READY : TIMER_UNSUPPORTED;
        if (self->state == TIMER_READY)
            generate_queries(self);
    }
    if (self->state != TIMER_READY)
        return;
    calibrate(self, monotonic_now());
    read_results(self);
    self->whole = true;
    gpu_timer_resume(self);
}
