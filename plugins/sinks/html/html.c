/* Reports as one page that works offline. This side writes the sections as data; the scripts in
 * page/ draw them. */
#include <inttypes.h>

#include "data.h"

/* page/page.html with its styles and scripts, from bundle.cmake. */
__asm__(".pushsection .rodata\n"
        "bundled_page: .incbin \"" PAGE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char bundled_page[] __attribute__((visibility("hidden")));

static const char data_marker[] = "{/* the report */}";

typedef struct html_sink {
    const yprof_host *host;
    int64_t rows;
    int64_t points;
} html_sink;

/* A member that holds all the rows of a query, if there is one. */
static bool write_part(page_data *data, const char *member, const yprof_query *rows)
{
    if (!rows)
        return true;
    fprintf(data->out, ",\"%s\":{\"part\":1", member);
    const bool ok = data_rows(data, rows, NO_LIMIT);
    fputc('}', data->out);
    return ok;
}

/* The host has merged a tree's small nodes already, and no row may be missing. */
static bool write_flame(page_data *data, const yprof_section *section)
{
    return data_rows(data, section->rows, NO_LIMIT) &&
           write_part(data, "inverted", section->inverted) &&
           write_part(data, "nameTotals", section->name_totals) &&
           write_part(data, "moments", section->moments) &&
           (!section->cells || data_cells(data, section->cells));
}

static bool write_contents(page_data *data, const yprof_section *section)
{
    switch (section->kind) {
    case YPROF_SECTION_TEXT:
    case YPROF_SECTION_CHECK:
        fprintf(data->out, ",\"ok\":%d", section->ok);
        data_text(data, "text", section->text);
        return true;
    case YPROF_SECTION_SERIES:
        return data_series(data, section);
    case YPROF_SECTION_FLAME:
        return write_flame(data, section);
    default:
        return data_rows(data, section->rows, *section->of ? BREAKDOWN_LIMIT : TABLE_LIMIT) &&
               write_part(data, "omitted", section->omitted);
    }
}

static bool write_report(page_data *data, const yprof_report *report)
{
    static const char *const kinds[] = {
        [YPROF_SECTION_TEXT] = "text",     [YPROF_SECTION_VALUE] = "value",
        [YPROF_SECTION_TABLE] = "table",   [YPROF_SECTION_HISTOGRAM] = "histogram",
        [YPROF_SECTION_SERIES] = "series", [YPROF_SECTION_FLAME] = "flame",
        [YPROF_SECTION_CHECK] = "check",
    };
    fputs("{\"sections\":[", data->out);
    for (size_t i = 0; i < report->section_count; i++) {
        const yprof_section *section = report->sections[i];
        fprintf(data->out, "%s\n{\"kind\":\"%s\",\"detail\":%d", i ? "," : "", kinds[section->kind],
                section->detail);
        data_text(data, "key", section->key);
        data_text(data, "title", section->title);
        data_text(data, "group", section->group);
        data_text(data, "style", section->style);
        data_text(data, "of", section->of);
        data_text(data, "command", section->command);
        if (!write_contents(data, section))
            return false;
        fputc('}', data->out);
    }
    fputc(']', data->out);
    data_text(data, "name", report->name);
    data_text(data, "summary", report->summary ? report->summary : "");
    fputc('}', data->out);
    return true;
}

static bool write_data(page_data *data, const yprof_report *const *reports, size_t count)
{
    const yprof_trace_info *info = data->host->info(data->host);
    fprintf(data->out, "{\"started\":%" PRId64 ",\"duration\":%" PRId64, info->started,
            info->duration);
    data_text(data, "command", info->command);
    fputs(",\"reports\":[", data->out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "," : "", data->out);
        if (!write_report(data, reports[i]))
            return false;
    }
    fputc(']', data->out);
    data_lists(data);
    fputc('}', data->out);
    return true;
}

static bool render(void *state, const yprof_report *const *reports, size_t count,
                   const yprof_output *output, yprof_error *error)
{
    const html_sink *self = state;
    page_data data = {self->host, output->stream, error, (uint64_t)self->rows,
                      (uint64_t)self->points};
    const char *marker = strstr(bundled_page, data_marker);
    fwrite(bundled_page, 1, (size_t)(marker - bundled_page), data.out);
    const bool ok = write_data(&data, reports, count);
    fputs(marker + strlen(data_marker), data.out);
    data_release(&data);
    return ok;
}

static bool html_open(void *state, const yprof_host *host, yprof_error *error)
{
    html_sink *self = state;
    self->host = host;
    return (self->rows > 0 && self->points > 0) ||
           yprof_fail(error, "rows and points must be at least 1");
}

static const yprof_option options[] = {
    {"rows", YPROF_OPT_INT, "2000", offsetof(html_sink, rows), "the most rows of each table"},
    {"points", YPROF_OPT_INT, "10000", offsetof(html_sink, points),
     "the most points of each series; a longer one keeps its peaks"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "html",
    .summary = "Reports as one interactive page that works offline",
    .state_size = sizeof(html_sink),
    .options = options,
    .open = html_open,
    .report_sink = &(const yprof_report_sink){.size = sizeof(yprof_report_sink),
                                              .flags = YPROF_INTERACTIVE,
                                              .render = render},
};
