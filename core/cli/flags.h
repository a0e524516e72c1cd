/* The flags of all commands, and what each does to a plan. */
#ifndef CORE_CLI_FLAGS_H
#define CORE_CLI_FLAGS_H

#include "session/plan.h"

typedef enum flag_id {
    FLAG_CONFIG,
    FLAG_NEW_STORE,
    FLAG_OUTPUT,
    FLAG_FORCE,
    FLAG_QUIET,
    FLAG_PID,
    FLAG_SOURCES,
    FLAG_FRAMES,
    FLAG_READER,
    FLAG_SINK,
    FLAG_SAMPLE,
    FLAG_DURATION,
    FLAG_FROM,
    FLAG_TO,
    FLAG_REPORT,
    FLAG_EVERY,
    FLAG_SIGNAL,
    FLAG_DEBUG_INFO,
    FLAG_NO_SNAPSHOTS,
    FLAG_DEBUG_DIR,
    FLAG_SYSROOT,
    FLAG_FORMAT,
    FLAG_QUERY_FORMAT,
    FLAG_WEIGHT,
    FLAG_TABLE,
    FLAG_STORE,
    FLAG_WRAPPER,
    FLAG_NO_WRAPPER,
    FLAG_SITES,
    FLAG_SET,
    FLAG_HELP,
    FLAG_COUNT,
} flag_id;

typedef uint64_t flag_set;
_Static_assert(FLAG_COUNT <= 64, "a flag_set has a bit for each flag");

#define WITH(flag) ((flag_set)1 << FLAG_##flag)

/* A parsed command line. The texts are those of `argv`. */
typedef struct invocation {
    plan plan;
    const char *values[FLAG_COUNT]; /* each flag's last; "" if it takes none; NULL if absent */
    YPROF_ARRAY(const char *) reports;
    string_list debug_folders;
    char **operands;
    size_t operand_count;
} invocation;

/* Takes the `accepted` flags. With `program_follows`, they end at the first operand. */
bool flags_parse(invocation *self, flag_set accepted, bool program_follows, int argc, char **argv,
                 yprof_error *error);
void flags_print(flag_set accepted);

#endif
