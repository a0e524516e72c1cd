#include <stdlib.h>
#include <unistd.h>

#include "sampler.h"

sampler_state sampler;

#define FORBIDDEN "has a seccomp filter that forbids sampling its CPU time"

static void before_sandbox(bool handlers_can_return)
{
    const uint32_t channel = sampler.channel;
    if (!channel)
        return;
    send_last_sample();
    threads_stop(channel);
    if (!handlers_can_return) /* the host's events may go on for a moment */
        signal_ignore();
    sampler.runtime->incomplete(FORBIDDEN);
}

static int64_t number_setting(const char *key)
{
    return strtoll(sampler.runtime->setting(key) ?: "0", NULL, 10);
}

void yprof_start_hooks(const yprof_runtime *runtime)
{
    static yprof_hook_group groups[2];
    static const yprof_hook_set set = {sizeof set, groups, sizeof groups / sizeof *groups};
    sampler.runtime = runtime;
    const uint32_t channel = runtime->channel(CPU_CHANNEL);
    if (channel != sampler.channel)
        threads_stop(sampler.channel);
    if (!channel)
        return;
    if (!runtime->begin_sampling(before_sandbox)) {
        runtime->incomplete(FORBIDDEN);
        return;
    }
    if (!signal_install()) {
        runtime->incomplete("has a C library whose signals yprof cannot share, so no CPU samples");
        return;
    }
    sampler.interval = number_setting(SETTING_INTERVAL);
    sampler.tick = number_setting(SETTING_TICK);
    const int64_t period = event_period(sampler.interval, sampler.tick);
    sampler.user_weight = period ? period * sampler.tick / (period + sampler.tick) : 0;
    sampler.may_miss_threads = environ;
    groups[0] = thread_hooks;
    groups[1] = signal_hooks;
    runtime->hook(&set);
    threads_start(channel);
}

extern const yprof_runtime yprof_runtime_1;
__attribute__((weak)) size_t __sanitizer_get_allocated_size(const void *block);

/* Before every other constructor, so that theirs are sampled. A sanitizer replaces much of the C
 * library and does not work yet; the runtime's own constructor then starts the hooks. */
__attribute__((constructor)) static void start_first(void)
{
    if (!__sanitizer_get_allocated_size)
        yprof_runtime_1.start_hooks();
}
