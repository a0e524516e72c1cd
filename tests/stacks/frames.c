#include "frames.h"

const char *record(const char *options, const char *command)
{
    return shell_ok("DEBUGINFOD_URLS= timeout 300 yprof record -q --force -o t.yprof %s -- %s",
                    options, command);
}

const char *record_checked(const char *command)
{
    return record("--set malloc.unwinder=check", command);
}

static const char *query_stacks(int bytes, const char *places)
{
    return shell_ok(
        "yprof query t.yprof \"dofile[[$SOURCE/tests/stacks/frames.lua]](trace, %d, %s)\"", bytes,
        places);
}

const char *stacks_of(int bytes)
{
    return query_stacks(bytes, "false");
}

const char *places_of(int bytes)
{
    return query_stacks(bytes, "true");
}
