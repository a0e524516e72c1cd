#include "session/reporting.h"

#include <unistd.h>

#include "lua/reports.h"
#include "plugins/places.h"
#include "plugins/stored.h"
#include "session/interrupts.h"
#include "session/output.h"

enum { WRITERS = ROLE_REPORT_SINK | ROLE_EXPORTER };

/* While recording, standard output is the program's, so text for a person keeps out of it. */
static const char *destination(const session *self, const instance *writer)
{
    const bool aside = (self->plan->run.count || self->plan->overview) &&
                       strcmp(writer->plugin.entry.name, "text") == 0;
    return member_path(writer) ? member_path(writer) : aside ? "/dev/stderr" : "-";
}

/* Also for files that do not exist yet. */
static bool same_place(const char *one, const char *other)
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
    EACH_MEMBER (other, &self->plugins, ROLE_ANY)
        if (other != writer && member_path(other) && output_is_file(path) &&
            same_place(path, member_path(other)))
            return yprof_fail(error, "writing %s would replace the file of \"%s\"", path,
                              other->plugin.entry.name);
    /* Reports open stores of their own, such as a baseline. */
    const char *dot = strrchr(path, '.');
    if (dot && strcmp(dot, ".yprof") == 0 && access(path, F_OK) == 0)
        return yprof_fail(error, "writing %s would replace a store", path);
    return output_check(path, error);
}

bool reporting_check(const session *self, yprof_error *error)
{
    EACH_MEMBER (writer, &self->plugins, WRITERS)
        if (!check_writer(self, writer, error))
            return instance_blame(writer, error);
    return true;
}

static bool call_writer(instance *writer, const report_set *reports, const yprof_output *to,
                        yprof_error *error)
{
    if (writer->roles & ROLE_EXPORTER)
        return INSTANCE_CALL(writer, writer->plugin.exporter.write, error, to);
    return INSTANCE_CALL(writer, writer->plugin.report_sink.render, error, reports->list.items,
                         reports->list.count, to);
}

static bool write_output(const session *self, instance *writer, dataset *data,
                         const report_set *reports, yprof_error *error)
{
    output to;
    if (!output_open(&to, destination(self, writer), error))
        return false;
    instance_begin_reading(writer, data, to.offered.stream);
    const bool whole = call_writer(writer, reports, &to.offered, error);
    instance_end_reading(writer);
    return output_close(&to, whole, error);
}

/* `shown` tells whether the user has just read them among the reports. */
static bool checks_pass(const report_set *reports, bool shown)
{
    bool pass = true;
    YPROF_EACH (report, &reports->list) {
        for (size_t i = 0; i < (*report)->section_count; i++) {
            const yprof_section *section = (*report)->sections[i];
            if (section->kind != YPROF_SECTION_CHECK || section->ok)
                continue;
            pass = false;
            if (!shown)
                say("report \"%s\": check failed: %s", (*report)->name, section->text);
        }
    }
    return pass;
}

static int write_outputs(const session *self, dataset *data, const report_set *reports, bool last)
{
    int status = STATUS_OK;
    bool shown = false;
    const unsigned roles =
        (reports->list.count ? ROLE_REPORT_SINK : 0) | (last ? ROLE_EXPORTER : 0);
    EACH_MEMBER (writer, &self->plugins, roles) {
        yprof_error error;
        if (interrupted())
            return STATUS_BAD_INPUT;
        shown |= writer->roles & ROLE_REPORT_SINK && !output_is_file(destination(self, writer));
        if (!write_output(self, writer, data, reports, &error)) {
            say("%s", error.text);
            status = STATUS_BAD_INPUT;
        }
    }
    const bool pass = checks_pass(reports, shown);
    return status == STATUS_OK && !pass ? STATUS_CHECK_FAILED : status;
}

int reporting_run(const session *self, bool last)
{
    script *scripts = self->plan->script;
    if (!lineup_next(&self->plugins, NULL, WRITERS) && !script_report_count(scripts))
        return STATUS_OK;
    yprof_error error;
    dataset *data = stored_snapshot(self->plugins.store, &self->plan->wrappers, &error);
    if (!data) {
        say("%s", error.text);
        return STATUS_BAD_INPUT;
    }
    bool interactive = false;
    EACH_MEMBER (sink, &self->plugins, ROLE_REPORT_SINK)
        interactive |= sink->plugin.report_sink.flags & YPROF_INTERACTIVE;

    report_set reports;
    const bool all_ran = reports_run(&reports, scripts, data, interactive);
    const int status = write_outputs(self, data, &reports, last);
    reports_release(&reports, scripts);
    return all_ran ? status : STATUS_BAD_INPUT;
}
