#include "cli/flags.h"

#include <getopt.h>

typedef struct flag {
    char letter;
    const char *name;
    const char *value; /* what it takes, or NULL */
    const char *help;
    const char *key; /* for plan_set */
} flag;

static const flag flags[FLAG_COUNT] = {
    [FLAG_CONFIG] = {'c', "config", "FILE", "the session to run"},
    [FLAG_NEW_STORE] = {'o', "output", "STORE", "the store to write (default: a new name)"},
    [FLAG_OUTPUT] = {'o', "output", "FILE", "write to this file, not to standard output"},
    [FLAG_FORCE] = {'f', "force", NULL, "replace a store that exists"},
    [FLAG_QUIET] = {'q', "quiet", NULL, "print no overview"},
    [FLAG_PID] = {'p', "pid", "PID", "attach to this running process, in place of a program",
                  "attach"},
    [FLAG_SOURCES] = {0, "source", "NAME,...", "what to record (default: " DEFAULT_SOURCE ")"},
    [FLAG_FRAMES] = {0, "frames", NULL, "find why frames are slow: adds " FRAME_SOURCES, "frames"},
    [FLAG_READER] = {0, "source", "NAME",
                     "the source that reads the file (default: " DEFAULT_READER ")"},
    [FLAG_SINK] = {0, "sink", "NAME,...", "one more sink, or another kind of store"},
    [FLAG_SAMPLE] = {0, "sample", "BYTES", "record about one allocation in this many bytes"},
    [FLAG_DURATION] = {0, "duration", "TIME", "stop recording then, and leave the program running",
                       "duration"},
    [FLAG_FROM] = {0, "from", "TIME", "start here; objects that are live by then still count"},
    [FLAG_TO] = {0, "to", "TIME", "stop here"},
    [FLAG_REPORT] = {0, "report", "NAME", "run this report in place of the overview"},
    [FLAG_EVERY] = {0, "every", "TIME", "also report at this interval while recording", "every"},
    [FLAG_SIGNAL] = {0, "signal", "USR1|USR2", "also report when yprof gets this signal", "signal"},
    [FLAG_DEBUG_INFO] = {0, "debug-info", NULL, "read system libraries' debug files too (slower)",
                         "debug_info"},
    [FLAG_NO_SNAPSHOTS] = {0, "no-snapshots", NULL,
                           "never stop a process to find what it has lost"},
    [FLAG_DEBUG_DIR] = {0, "debug-dir", "DIR", "also use the files below it, under any name"},
    [FLAG_SYSROOT] = {0, "sysroot", "DIR", "the root of the system that was recorded"},
    [FLAG_FORMAT] = {0, "format", "NAME",
                     "text (the default), json, html, markdown or another sink"},
    [FLAG_QUERY_FORMAT] = {0, "format", "NAME", "text (the default), json or csv"},
    [FLAG_WEIGHT] = {0, "weight", "NAME",
                     "allocations, bytes, peak, leaked, lost, or a column of the table"},
    [FLAG_TABLE] = {0, "table", "NAME", "the table to write; by default, the heap"},
    [FLAG_STORE] = {0, "store", "NAME", "the store plugin (default: " DEFAULT_STORE ")"},
    [FLAG_WRAPPER] = {0, "wrapper", "PATTERN",
                      "a function that only wraps an allocator; * is any text", "wrappers"},
    [FLAG_NO_WRAPPER] = {0, "no-wrapper", "NAME",
                         "a function not to skip as a wrapper; '*' for all", "no_wrappers"},
    [FLAG_SITES] = {0, "sites", "KIND,...",
                    "own: the first frame in your code; lines: one for each line", "sites"},
    [FLAG_SET] = {0, "set", "KEY=VALUE",
                  "an option of the report or exporter, or PLUGIN.KEY=VALUE"},
    [FLAG_HELP] = {'h', "help", NULL, "print this help"},
};

/* What getopt_long returns for a flag without a letter is its id, above all letters. */
enum { FIRST_CODE = 256 };

static int code_of(flag_id id)
{
    return flags[id].letter ? flags[id].letter : FIRST_CODE + (int)id;
}

static void use_each(plan *planned, use_kind kind, const char *names)
{
    string_list list = {0};
    string_list_split(&list, names, ",");
    YPROF_EACH (name, &list) {
        bool repeated = false;
        YPROF_EACH (earlier, &planned->uses)
            repeated |= earlier->kind == kind && strcmp(earlier->name, *name) == 0;
        if (!repeated)
            plan_use(planned, kind, *name, "");
    }
    string_list_release(&list);
}

static bool take(invocation *self, flag_id id, const char *value, yprof_error *error)
{
    plan *planned = &self->plan;
    if (flags[id].value && !*value)
        return yprof_fail(error, "--%s needs a value: %s", flags[id].name, flags[id].value);
    self->values[id] = value;
    if (id == FLAG_SOURCES || id == FLAG_SINK)
        use_each(planned, id == FLAG_SINK ? USE_SINK : USE_SOURCE, value);
    else if (id == FLAG_STORE)
        plan_use(planned, USE_STORE, value, "");
    else if (id == FLAG_REPORT)
        YPROF_PUSH(&self->reports, value);
    else if (id == FLAG_DEBUG_DIR)
        YPROF_PUSH(&self->debug_folders, yprof_copy(value));
    else if (id == FLAG_SET)
        YPROF_PUSH(&planned->overrides, yprof_copy(value));
    else if (id == FLAG_NO_SNAPSHOTS)
        planned->no_snapshots = true;
    else if (id == FLAG_SAMPLE)
        YPROF_PUSH(&planned->overrides, yprof_format(DEFAULT_SOURCE ".sample=%s", value));
    const char *text = flags[id].value ? value : "true";
    return !flags[id].key || plan_set(planned, flags[id].key, text, text, error) ||
           yprof_blame(error, "--%s", flags[id].name);
}

static bool fail_unknown_flag(const struct option *known, const char *word, yprof_error *error)
{
    string_list valid = {0};
    for (; known->name; known++)
        YPROF_PUSH(&valid, yprof_format("--%s", known->name));
    const char letter[] = {'-', (char)optopt, '\0'};
    return fail_unknown(error, "flag", optopt && strncmp(word, "--", 2) != 0 ? letter : word,
                        &valid);
}

bool flags_parse(invocation *self, flag_set accepted, bool program_follows, int argc, char **argv,
                 yprof_error *error)
{
    struct option known[FLAG_COUNT + 1] = {0};
    flag_id ids[FLAG_COUNT];
    char letters[2 * FLAG_COUNT + 3] = "+:";
    size_t known_count = 0;
    for (flag_id id = 0; id < FLAG_COUNT; id++) {
        if (!(accepted >> id & 1))
            continue;
        ids[known_count] = id;
        known[known_count++] =
            (struct option){flags[id].name, flags[id].value != NULL, NULL, code_of(id)};
        if (flags[id].letter)
            snprintf(strchr(letters, '\0'), 3, "%c%s", flags[id].letter,
                     flags[id].value ? ":" : "");
    }
    for (int code;
         (code = getopt_long(argc, argv, letters + !program_follows, known, NULL)) != -1;) {
        if (code == '?')
            return fail_unknown_flag(known, argv[optind - 1], error);
        for (size_t i = 0; i < known_count; i++)
            if (known[i].val == (code == ':' ? optopt : code) &&
                !take(self, ids[i], code != ':' && optarg ? optarg : "", error))
                return false;
    }
    self->operands = argv + optind;
    self->operand_count = (size_t)(argc - optind);
    return true;
}

void flags_print(flag_set accepted)
{
    for (flag_id id = 0; id < FLAG_COUNT; id++) {
        const flag *each = &flags[id];
        if (!(accepted >> id & 1))
            continue;
        char spelling[32];
        snprintf(spelling, sizeof spelling, "--%s %s", each->name, each->value ? each->value : "");
        if (each->letter)
            printf("  -%c, %-20s%s\n", each->letter, spelling, each->help);
        else
            printf("      %-20s%s\n", spelling, each->help);
    }
}
