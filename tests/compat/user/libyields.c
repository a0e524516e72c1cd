/* Injected by yields.c: sends a numbered record, with its stack, for each sched_yield. */
#include <yprof/runtime.h>

int sched_yield(void)
{
    static int64_t turn;
    const yprof_runtime *runtime = yprof_runtime_find();
    turn++;
    return runtime->send(runtime->channel("yields"), &turn, sizeof turn, YPROF_CALLER) ? 0 : -1;
}
