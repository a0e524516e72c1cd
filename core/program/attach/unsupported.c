/* Borrowing a thread takes code for the processor. */
#include "program/attach/attach.h"

#ifndef __x86_64__

static bool refuse(yprof_error *error)
{
    return yprof_fail(error, "attaching works only on x86-64; start the program under yprof");
}

bool attach_check_sandbox(pid_t pid, uint32_t *forbidden, yprof_error *error)
{
    (void)pid, (void)forbidden;
    return refuse(error);
}

bool attach_load(const attach_setup *setup, yprof_error *error)
{
    (void)setup;
    return refuse(error);
}

bool attach_switch_hooks(pid_t pid, uint64_t state, bool apply, yprof_error *error)
{
    (void)pid, (void)state, (void)apply;
    return refuse(error);
}

#endif
