#include "session/reporting.h"

#include <unistd.h>

#include "base/log.h"
#include "base/paths.h"
#include "lua/reports.h"
#include "plugins/open_store.h"
#include "session/interrupts.h"
#include "session/output.h"

enum { WRITERS = ROLE_REPORT_SINK | ROLE_EXPORTER };

/* Of one round of reports and exports. */
typedef struct report_round {
    dataset *data;
    int status;
    string_list logged;
} report_round;

static bool has_flag(const instance *writer, uint32_t flag)
{
    return writer->roles & ROLE_REPORT_SINK && writer->plugin.report_sink.flags & flag;
}

static bool is_interactive(const instance *writer)
{
    return has_flag(writer, YPROF_INTERACTIVE);
}

/* While recording, standard output is the program's, so text for a person keeps out of it. */
static const char *destination(const session *self, const instance *writer)
{
    const bool to_stderr = (plan_records_program(self->plan) || self->plan->overview) &&
                           has_flag(writer, YPROF_FOR_TERMINAL);
    return instance_path(writer) ? instance_path(writer) : to_stderr ? "/dev/stderr" : "-";
}

/* Also for files that do not exist yet. */
static bool same_destination(const char *one, const char *other)
{
    char *folders[] = {folder_of(one), folder_of(other)};
    const bool same = same_file(one, other) || (same_file(folders[0], folders[1]) &&
                                                strcmp(basename(one), basename(other)) == 0);
    free(folders[0]);
    free(folders[1]);
    return same;
}

static bool check_writer(const session *self, const instance *writer, yprof_error *error)
{
    const char *path = destination(self, writer);
    EACH_PLUGIN (other, &self->plugins, ROLE_ANY)
        if (other != writer && instance_path(other) && output_is_file(path) &&
            same_destination(path, instance_path(other)))
            return yprof_fail(error, "writing %s would replace the file of \"%s\"", path,
                              other->plugin.entry.name);
    /* Reports open stores of their own, such as a baseline. */
    const char *dot = strrchr(path, '.');
    if (dot && strcmp(dot, ".yprof") == 0 && access(path, F_OK) == 0)
        return yprof_fail(error, "writing %s would replace a store", path);
    return output_check(path, error);
}

/* A page is not for a terminal, so there it gets a file. */
static bool choose_path(instance *writer, yprof_error *error)
{
    if (!is_interactive(writer) || instance_path(writer) || !isatty(STDOUT_FILENO))
        return true;
    char *path = unique_name("report", writer->plugin.entry.name);
    writer->path_chosen = instance_set(writer, "path", path, error);
    free(path);
    return writer->path_chosen;
}

bool reporting_check(const session *self, yprof_error *error)
{
    EACH_PLUGIN (writer, &self->plugins, WRITERS)
        if (!choose_path(writer, error) || !check_writer(self, writer, error))
            return instance_blame(writer, error);
    return true;
}

/* Without reports, it is an exporter. */
static bool call_writer(instance *writer, const report_set *reports, const yprof_output *to,
                        yprof_error *error)
{
    if (!reports)
        return INSTANCE_CALL(writer, writer->plugin.exporter.write, error, to);
    return INSTANCE_CALL(writer, writer->plugin.report_sink.render, error, reports->list.items,
                         reports->list.count, to);
}

static void log_once(report_round *current, int status, const char *text)
{
    current->status = YPROF_MAX(current->status, status);
    YPROF_EACH (earlier, &current->logged)
        if (strcmp(*earlier, text) == 0)
            return;
    YPROF_PUSH(&current->logged, yprof_copy(text));
    log_message("%s", text);
}

static void write_output(const session *self, instance *writer, const report_set *reports,
                         report_round *current)
{
    if (interrupted())
        return;
    output to;
    yprof_error error;
    bool whole = output_open(&to, destination(self, writer), &error);
    if (whole) {
        instance_begin_reading(writer, current->data, to.offered.stream);
        whole = call_writer(writer, reports, &to.offered, &error);
        instance_end_reading(writer);
        whole = output_close(&to, whole, &error);
    }
    if (!whole)
        log_once(current, STATUS_BAD_INPUT, error.text);
    else if (writer->path_chosen)
        log_message("the report is in %s", instance_path(writer));
}

/* A failed check is said unless the user reads it among the reports. */
static void log_failed_checks(const session *self, const yprof_report *report,
                              report_round *current)
{
    bool shown = false;
    EACH_PLUGIN (sink, &self->plugins, ROLE_REPORT_SINK)
        shown |= !output_is_file(destination(self, sink));
    for (size_t i = 0; i < report->section_count; i++) {
        const yprof_section *section = report->sections[i];
        if (section->kind != YPROF_SECTION_CHECK || section->ok)
            continue;
        current->status = YPROF_MAX(current->status, STATUS_CHECK_FAILED);
        yprof_error failure;
        yprof_fail(&failure, "report \"%s\": check failed: %s", report->name, section->text);
        if (!shown)
            log_once(current, STATUS_CHECK_FAILED, failure.text);
    }
}

static void render(const session *self, bool interactive, report_round *current)
{
    report_set reports;
    reports_run(&reports, self->plan->script, dataset_retain(current->data), interactive);
    YPROF_EACH (text, &reports.errors)
        log_once(current, STATUS_BAD_INPUT, *text);
    EACH_PLUGIN (sink, &self->plugins, ROLE_REPORT_SINK)
        if (reports.list.count && is_interactive(sink) == interactive)
            write_output(self, sink, &reports, current);
    YPROF_EACH (report, &reports.list)
        log_failed_checks(self, *report, current);
    reports_release(&reports, self->plan->script);
}

/* Reports say more to interactive sinks, so they run once for those and once for the others. */
static void render_all(const session *self, report_round *current)
{
    bool plain = false;
    bool interactive = false;
    EACH_PLUGIN (sink, &self->plugins, ROLE_REPORT_SINK)
        *(is_interactive(sink) ? &interactive : &plain) = true;
    if (plain || !interactive)
        render(self, false, current);
    if (interactive)
        render(self, true, current);
}

int reporting_run(const session *self, bool last)
{
    const bool reports = script_report_count(self->plan->script) > 0;
    const unsigned exporters = last ? ROLE_EXPORTER : 0;
    if (!reports && !plugin_set_next(&self->plugins, NULL, exporters))
        return STATUS_OK;
    yprof_error error;
    /* A store that this session wrote has the wrappers already. */
    const string_list wrappers = self->plan->open ? self->plan->wrappers : (string_list){0};
    report_round current = {open_store_snapshot(self->plugins.store, &wrappers, &error)};
    if (!current.data) {
        log_message("%s", error.text);
        return STATUS_BAD_INPUT;
    }
    if (reports)
        render_all(self, &current);
    EACH_PLUGIN (exporter, &self->plugins, exporters)
        write_output(self, exporter, NULL, &current);
    dataset_release(current.data);
    string_list_release(&current.logged);
    return interrupted() ? STATUS_BAD_INPUT : current.status;
}
