#include "cli/commands.h"

#include "base/log.h"
#include "session/session.h"
#include "session/snapshot_client.h"
#include "session/symbolize_store.h"

static void set_if_given(plugin_use *used, const char *key, const char *text)
{
    if (text)
        use_set(used, key, text, text, "");
}

static void run_operands(invocation *call)
{
    string_list_release(&call->plan.run);
    for (size_t i = 0; i < call->operand_count; i++)
        YPROF_PUSH(&call->plan.run, yprof_copy(call->operands[i]));
}

static bool keep_and_report(invocation *call, yprof_error *error)
{
    plan *planned = &call->plan;
    const char *path = call->values[FLAG_NEW_STORE];
    planned->keep_store = true;
    planned->store_path = path ? yprof_copy(path) : NULL;
    planned->overwrite = call->values[FLAG_FORCE];
    planned->quiet = call->values[FLAG_QUIET];
    planned->overview = !planned->quiet;
    YPROF_EACH (name, &call->reports)
        if (!script_add_report(planned->script, *name, error))
            return false;
    return true;
}

static bool build_record(invocation *call, yprof_error *error)
{
    if (call->plan.attach && call->operand_count)
        return yprof_fail(error, "unexpected \"%s\": --pid takes one process, and no program",
                          call->operands[0]);
    run_operands(call);
    return keep_and_report(call, error);
}

static bool build_import(invocation *call, yprof_error *error)
{
    const char *name = call->values[FLAG_READER];
    plugin_use *reader = plan_use(&call->plan, USE_SOURCE, name ? name : DEFAULT_READER, "");
    set_if_given(reader, "path", call->operands[0]);
    set_if_given(reader, "from", call->values[FLAG_FROM]);
    set_if_given(reader, "to", call->values[FLAG_TO]);
    return keep_and_report(call, error);
}

static void open_and_format(invocation *call, const char *path, flag_id format)
{
    call->plan.open = yprof_copy(path);
    const char *name = call->values[format] ? call->values[format] : DEFAULT_FORMAT;
    set_if_given(plan_use(&call->plan, USE_FORMAT, name, ""), "path", call->values[FLAG_OUTPUT]);
}

static bool build_report(invocation *call, yprof_error *error)
{
    open_and_format(call, call->operands[call->operand_count - 1], FLAG_FORMAT);
    return script_add_report(call->plan.script,
                             call->operand_count > 1 ? call->operands[0] : "summary", error);
}

static bool build_query(invocation *call, yprof_error *error)
{
    open_and_format(call, call->operands[0], FLAG_QUERY_FORMAT);
    return script_add_query(call->plan.script, call->operands[1], error);
}

static bool build_diff(invocation *call, yprof_error *error)
{
    open_and_format(call, call->operands[1], FLAG_FORMAT);
    YPROF_PUSH(&call->plan.overrides, yprof_format("baseline=%s", call->operands[0]));
    return script_add_report(call->plan.script, "diff", error);
}

static bool build_export(invocation *call, yprof_error *error)
{
    (void)error;
    call->plan.open = yprof_copy(call->operands[1]);
    plugin_use *exporter = plan_use(&call->plan, USE_EXPORTER, call->operands[0], "");
    set_if_given(exporter, "path", call->values[FLAG_OUTPUT]);
    set_if_given(exporter, "weight", call->values[FLAG_WEIGHT]);
    set_if_given(exporter, "table", call->values[FLAG_TABLE]);
    return true;
}

static int ask_for_snapshot(const invocation *call)
{
    return snapshot_ask(call->operands[0]);
}

static bool build_from_file(invocation *call, yprof_error *error)
{
    if (!call->values[FLAG_CONFIG])
        return yprof_fail(error, "no session is named; usage: %s", host_command.usage);
    if (!plan_read(&call->plan, call->values[FLAG_CONFIG], error))
        return false;
    if (call->operand_count)
        run_operands(call);
    if (call->values[FLAG_PID] && !call->operand_count) {
        string_list_release(&call->plan.run);
        plan_set(&call->plan, "attach", call->values[FLAG_PID], "", error); /* it has passed once */
    }
    call->plan.overwrite = call->values[FLAG_FORCE];
    return true;
}

static int status_of(bool succeeded, const yprof_error *error)
{
    if (!succeeded)
        log_message("%s", error->text);
    return succeeded ? STATUS_OK : STATUS_BAD_INPUT;
}

static int run_symbolize(const invocation *call)
{
    yprof_error error;
    const symbolize_request request = {call->operands[0], call->values[FLAG_STORE] ?: DEFAULT_STORE,
                                       &call->debug_folders, call->values[FLAG_SYSROOT],
                                       call->plan.debug_info};
    return status_of(symbolize_store(&request, &error), &error);
}

static int run_list(const invocation *call)
{
    yprof_error error;
    const char *name = call->operand_count ? call->operands[0] : NULL;
    return status_of(script_list(call->plan.script, name, &error), &error);
}

#define COMMON (WITH(SET) | WITH(HELP))
#define SITE_RULES (WITH(WRAPPER) | WITH(NO_WRAPPER) | WITH(SITES))
#define READING (COMMON | WITH(OUTPUT) | WITH(STORE) | SITE_RULES)
#define WRITING                                                                                    \
    (COMMON | WITH(NEW_STORE) | WITH(FORCE) | WITH(QUIET) | WITH(SINK) | WITH(REPORT) |            \
     WITH(STORE) | SITE_RULES)

const command yprof_commands[] = {
    {
        .name = "record",
        .summary = "record the allocations of a program, or of a running process",
        .usage = "yprof record [FLAG...] -- PROGRAM [ARG...]",
        .about = "Runs a program and records it with all its children, until the last has ended.\n"
                 "Then prints an overview on standard error, and exits as the program did.\n"
                 "With --pid, attaches to a running process until --duration, Ctrl-C or its end.",
        .examples = "  yprof record -- ./game --level 3\n"
                    "  yprof record --pid 4242 --duration 30s\n"
                    "  yprof record -o game.yprof --frames -- ./game\n"
                    "  yprof record --sample 512KiB --report growth --every 10min -- ./server\n",
        .flags = WRITING | WITH(PID) | WITH(SOURCES) | WITH(SAMPLE) | WITH(DURATION) | WITH(EVERY) |
                 WITH(FRAMES) | WITH(SIGNAL) | WITH(DEBUG_INFO) | WITH(NO_SNAPSHOTS),
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .build = build_record,
    },
    {
        .name = "snapshot",
        .summary = "check the memory of a program that is being recorded, and let it run on",
        .usage = "yprof snapshot STORE",
        .about =
            "Asks the yprof that is writing STORE to stop each of its processes for a moment, and\n"
            "to find what is lost, who holds the rest and what is resident. Returns once\n"
            "reports can read that. Only the user who records can ask.",
        .examples = "  yprof snapshot server.yprof && yprof report leaks server.yprof\n",
        .flags = WITH(HELP),
        .min_operands = 1,
        .max_operands = 1,
        .run = ask_for_snapshot,
    },
    {
        .name = "import",
        .summary = "turn a Mono heap-prof file into a store",
        .usage = "yprof import [FLAG...] FILE",
        .about = "Reads another tool's recording into a store, on which every report, query and\n"
                 "export works. Then prints an overview on standard error.",
        .examples = "  yprof import -o app.yprof app.heapprof\n"
                    "  yprof import --from 30s --to 45s app.heapprof\n",
        .flags = WRITING | WITH(READER) | WITH(FROM) | WITH(TO),
        .min_operands = 1,
        .max_operands = 1,
        .build = build_import,
    },
    {
        .name = "report",
        .summary = "answer a question: peak, leaks, hotspots, frames, or your own",
        .usage = "yprof report [NAME | FILE.lua] STORE [FLAG...]",
        .about =
            "Runs a report on a store, also on one that is still being written. Without a name\n"
            "it is the overview. `yprof list` names the reports.",
        .examples =
            "  yprof report peak game.yprof --set top=20\n"
            "  yprof report game.yprof --format html -o game.html\n"
            "  yprof report budget new.yprof --set baseline=main.yprof --set peak_growth=5%\n"
            "  yprof report ./hitches.lua game.yprof --set budget=8ms\n",
        .flags = READING | WITH(FORMAT),
        .min_operands = 1,
        .max_operands = 2,
        .build = build_report,
    },
    {
        .name = "query",
        .summary = "print the value of a Lua expression",
        .usage = "yprof query STORE 'LUA EXPRESSION' [FLAG...]",
        .about = "Evaluates an expression with `trace` and `yp` in scope. A number or a text is\n"
                 "printed bare, and rows as a table.",
        .examples = "  yprof query game.yprof 'trace.allocs:count()'\n"
                    "  yprof query game.yprof 'trace.allocs:group(\"thread\"):top(5, \"bytes\")'\n"
                    "  yprof query game.yprof 'trace.allocs:where{leaked = true}' --format csv\n",
        .flags = READING | WITH(QUERY_FORMAT),
        .min_operands = 2,
        .max_operands = 2,
        .build = build_query,
    },
    {
        .name = "diff",
        .summary = "rank what changed between two stores",
        .usage = "yprof diff OLD NEW [FLAG...]",
        .about = "Compares peaks, allocations, leaks, resident memory, CPU time, and the times of\n"
                 "frames, passes and spans. Sites are matched by name, so the builds may differ.",
        .examples = "  yprof diff main.yprof branch.yprof\n"
                    "  yprof diff main.yprof branch.yprof --format html -o changes.html\n",
        .flags = READING | WITH(FORMAT),
        .min_operands = 2,
        .max_operands = 2,
        .build = build_diff,
    },
    {
        .name = "export",
        .summary = "write a store as folded stacks, pprof, a Chrome trace or CSV",
        .usage = "yprof export folded|pprof|trace|csv STORE [FLAG...]",
        .about =
            "Writes a store in the format of another tool. An exporter of your own is named by\n"
            "its file.",
        .examples = "  yprof export folded game.yprof --weight peak | flamegraph.pl > peak.svg\n"
                    "  yprof export pprof game.yprof -o heap.pb.gz\n"
                    "  yprof export csv game.yprof --table frames -o frames.csv\n",
        .flags = READING | WITH(WEIGHT) | WITH(TABLE),
        .min_operands = 2,
        .max_operands = 2,
        .build = build_export,
    },
    {
        .name = "symbolize",
        .summary = "give a store the names that its recording lacked",
        .usage = "yprof symbolize STORE [FLAG...]",
        .about =
            "Names a trace's code from the debug packages that are installed now, from the\n"
            "servers in DEBUGINFOD_URLS, and from the folders given. Files are matched by build\n"
            "id, so it works on any machine.",
        .examples = "  yprof symbolize server.yprof\n"
                    "  yprof symbolize server.yprof --debug-dir build/symbols\n"
                    "  yprof symbolize server.yprof --sysroot /mnt/image\n",
        .flags = WITH(DEBUG_DIR) | WITH(SYSROOT) | WITH(DEBUG_INFO) | WITH(STORE) | WITH(HELP),
        .min_operands = 1,
        .max_operands = 1,
        .run = run_symbolize,
    },
    {
        .name = "list",
        .summary = "name the plugins and reports, or the options of one",
        .usage = "yprof list [NAME]",
        .about =
            "Lists what is installed and what the folders of YPROF_PATH hold. With a name or a\n"
            "file, lists its options, which --set and sessions take.",
        .examples = "  yprof list\n"
                    "  yprof list leaks\n"
                    "  yprof list ./my-source.so\n",
        .flags = COMMON,
        .max_operands = 1,
        .run = run_list,
    },
    {0},
};

const command host_command = {
    .usage = "yprof-host --config SESSION.lua [FLAG...] [-- PROGRAM [ARG...]]",
    .about = "Runs a session: a Lua file that names a program, sources, sinks and reports.\n"
             "A program or a --pid that is given here replaces the session's `run`.\n"
             "\n"
             "  local yp = require \"yprof\"\n"
             "  return yp.session {\n"
             "    run     = { \"./game\", \"--level\", \"3\" },\n"
             "    sources = { yp.source \"malloc\" {} },\n"
             "    sinks   = { yp.sink \"lmdb\" { path = \"game.yprof\" }, yp.sink \"text\" {} },\n"
             "    reports = { yp.report \"peak\" { top = 10 } },\n"
             "  }",
    .examples = "  yprof-host --config session.lua\n"
                "  yprof-host --config session.lua --set top=20 -- ./game --level 4\n",
    .flags = COMMON | WITH(CONFIG) | WITH(PID) | WITH(FORCE),
    .max_operands = SIZE_MAX,
    .build = build_from_file,
};
