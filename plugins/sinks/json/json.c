/* Reports for programs: one report is an object, several are an array of them. */
#include <yprof/support/json.h>

typedef struct json_sink {
    const yprof_host *host;
} json_sink;

static bool write_reports(const yprof_host *host, const yprof_report *const *reports, size_t count,
                          FILE *out, yprof_error *error)
{
    fputs(count == 1 ? "" : "[", out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", out);
        if (!yprof_json_report(out, host, reports[i], error))
            return false;
    }
    fputs(count == 1 ? "" : "]", out);
    return true;
}

static bool render(void *state, const yprof_report *const *reports, size_t count,
                   const yprof_output *output, yprof_error *error)
{
    const json_sink *self = state;
    const yprof_section *answer = yprof_query_answer(reports, count);
    const bool written = answer ? yprof_json_section(output->stream, self->host, answer, error)
                                : write_reports(self->host, reports, count, output->stream, error);
    fputc('\n', output->stream);
    return written;
}

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "json",
    .summary = "Reports as JSON, with exact numbers",
    .state_size = sizeof(json_sink),
    .open = yprof_keep_host,
    .report_sink = &(const yprof_report_sink){.size = sizeof(yprof_report_sink), .render = render},
};
