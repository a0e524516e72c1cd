#include <math.h>
#include <yprof/support/json.h>

static bool is_literal(uint32_t code)
{
    if (code < 0x7f)
        return code >= ' ' && code != '"' && code != '\\' && code != '<';
    return code >= 0xa0 && code != YPROF_REPLACEMENT && code != 0x2028 && code != 0x2029;
}

void yprof_json_append_text(yprof_buffer *buffer, const char *text)
{
    YPROF_PUSH(buffer, '"');
    const char *run = text;
    while (*text) {
        const char *start = text;
        const uint32_t code =
            (unsigned char)*text < 0x80 ? (unsigned char)*text++ : yprof_utf8_next(&text);
        if (is_literal(code))
            continue;
        char escaped[12];
        snprintf(escaped, sizeof escaped, code == '"' || code == '\\' ? "\\%c" : "\\u%04x", code);
        YPROF_EXTEND(buffer, run, (size_t)(start - run));
        yprof_append(buffer, escaped);
        run = text;
    }
    YPROF_EXTEND(buffer, run, (size_t)(text - run));
    YPROF_PUSH(buffer, '"');
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void append_stack(yprof_buffer *buffer, const yprof_rows *rows, yprof_cell stack)
{
    yprof_frames frames = {0};
    yprof_stack_frames(rows->host, rows->batch->names, stack, &frames);
    YPROF_PUSH(buffer, '[');
    YPROF_EACH (frame, &frames) {
        yprof_append(buffer, frame == frames.items ? "{\"name\": " : ", {\"name\": ");
        yprof_json_append_text(buffer, frame->function);
        yprof_append(buffer, ", \"file\": ");
        yprof_json_append_text(buffer, frame->file);
        yprof_append(buffer, ", \"line\": ");
        yprof_append_integer(buffer, frame->line);
        yprof_append(buffer, ", \"module\": ");
        yprof_json_append_text(buffer, frame->module);
        yprof_append(buffer, ", \"inlined\": ");
        yprof_append(buffer, truth(frame->inlined));
        yprof_append(buffer, ", \"wrapper\": ");
        yprof_append(buffer, truth(frame->wrapper));
        YPROF_PUSH(buffer, '}');
    }
    YPROF_PUSH(buffer, ']');
    YPROF_RELEASE(&frames);
}

void yprof_json_append_cell(yprof_buffer *buffer, const yprof_rows *rows, size_t column)
{
    const yprof_column *about = &rows->batch->columns[column];
    const yprof_cell cell = yprof_rows_at(rows, column);
    if (cell == YPROF_NIL || (about->type == YPROF_FLOAT && !isfinite(yprof_cell_float(cell))))
        yprof_append(buffer, "null");
    else if (about->type == YPROF_STRING)
        yprof_json_append_text(buffer, rows->host->text(rows->batch->names, cell));
    else if (about->type == YPROF_STACK)
        append_stack(buffer, rows, cell);
    else if (about->type != YPROF_INT)
        yprof_append(buffer, yprof_label_exact(cell, about).text);
    else if (about->unit == YPROF_UNIT_ADDRESS)
        yprof_json_append_text(buffer, yprof_label_exact(cell, about).text);
    else
        yprof_append_integer(buffer, cell);
}

static void write_and_release(FILE *out, yprof_buffer *buffer)
{
    fwrite(buffer->items, 1, buffer->count, out);
    YPROF_RELEASE(buffer);
}

void yprof_json_text(FILE *out, const char *text)
{
    yprof_buffer buffer = {0};
    yprof_json_append_text(&buffer, text);
    write_and_release(out, &buffer);
}

void yprof_json_cell(FILE *out, const yprof_rows *rows, size_t column)
{
    yprof_buffer buffer = {0};
    yprof_json_append_cell(&buffer, rows, column);
    write_and_release(out, &buffer);
}

/* The current row's members, after `opening`, and the closing brace. */
static void write_fields(FILE *out, const yprof_rows *rows, const char *opening)
{
    yprof_buffer buffer = {0};
    yprof_append(&buffer, opening);
    for (size_t column = 0; column < rows->batch->column_count; column++) {
        yprof_append(&buffer, column ? ", " : "");
        yprof_json_append_text(&buffer, rows->batch->columns[column].name);
        yprof_append(&buffer, ": ");
        yprof_json_append_cell(&buffer, rows, column);
    }
    YPROF_PUSH(&buffer, '}');
    write_and_release(out, &buffer);
}

void yprof_json_row(FILE *out, const yprof_rows *rows)
{
    write_fields(out, rows, "{");
}

static bool write_only_row(FILE *out, const yprof_host *host, const yprof_query *query,
                           const char *opening, yprof_error *error)
{
    yprof_rows rows = yprof_rows_open(host, query, error);
    if (yprof_rows_next(&rows))
        write_fields(out, &rows, opening);
    return yprof_rows_close(&rows);
}

/* Lists have an item a line: this starts one, and `end_list` ends the last. */
static void begin_item(FILE *out, uint64_t earlier, int depth)
{
    fprintf(out, "%s\n%*s", earlier ? "," : "", 2 * depth + 2, "");
}

static void end_list(FILE *out, uint64_t items, int depth, char bracket)
{
    fprintf(out, "%s%*s%c", items ? "\n" : "", items ? 2 * depth : 0, "", bracket);
}

static bool write_rows(FILE *out, const yprof_host *host, const yprof_query *query, int depth,
                       yprof_error *error)
{
    yprof_rows rows = yprof_rows_open(host, query, error);
    fputc('[', out);
    while (!ferror(out) && yprof_rows_next(&rows)) {
        begin_item(out, rows.seen - 1, depth);
        yprof_json_row(out, &rows);
    }
    end_list(out, rows.seen, depth, ']');
    return yprof_rows_close(&rows);
}

static bool write_value(FILE *out, const yprof_host *host, const yprof_query *query,
                        yprof_error *error)
{
    yprof_rows rows = yprof_rows_open(host, query, error);
    if (yprof_rows_next(&rows))
        yprof_json_cell(out, &rows, 0);
    else
        fputs("null", out);
    return yprof_rows_close(&rows);
}

static bool write_section(FILE *out, const yprof_host *host, const yprof_section *section,
                          const yprof_query *facts, int depth, yprof_error *error)
{
    switch (section->kind) {
    case YPROF_SECTION_TEXT:
        yprof_json_text(out, section->text);
        return true;
    case YPROF_SECTION_CHECK:
        fprintf(out, "{\"ok\": %s, \"message\": ", truth(section->ok));
        yprof_json_text(out, section->text);
        if (facts)
            return write_only_row(out, host, facts, ", ", error);
        fputc('}', out);
        return true;
    case YPROF_SECTION_VALUE:
        return write_value(out, host, section->rows, error);
    default:
        return write_rows(out, host, section->rows, depth, error);
    }
}

bool yprof_json_section(FILE *out, const yprof_host *host, const yprof_section *section,
                        yprof_error *error)
{
    return write_section(out, host, section, NULL, 0, error);
}

/* A member of a report's object, and the kinds of section that it holds. */
typedef struct member {
    const char *name;
    unsigned kinds;
    bool keyed;
    bool of_cuts; /* it has what was cut from them, and not their contents */
} member;

static const member members[] = {
    {"text", 1 << YPROF_SECTION_TEXT, false},
    {"values", 1 << YPROF_SECTION_VALUE, true},
    {"tables",
     1 << YPROF_SECTION_TABLE | 1 << YPROF_SECTION_HISTOGRAM | 1 << YPROF_SECTION_SERIES |
         1 << YPROF_SECTION_FLAME,
     true},
    {"omitted", 1 << YPROF_SECTION_TABLE, true, true},
    {"checks", 1 << YPROF_SECTION_CHECK, false},
};

static bool write_member(FILE *out, const yprof_host *host, const yprof_report *report,
                         const member *part, yprof_error *error)
{
    fprintf(out, ",\n  \"%s\": %c", part->name, part->keyed ? '{' : '[');
    const bool has_facts = YPROF_SECTION_HAS(report, facts);
    const bool has_omitted = YPROF_SECTION_HAS(report, omitted);
    uint64_t items = 0;
    for (size_t i = 0; i < report->section_count; i++) {
        const yprof_section *section = report->sections[i];
        if (!(part->kinds >> section->kind & 1) ||
            (part->of_cuts && !(has_omitted && section->omitted)))
            continue;
        begin_item(out, items++, 1);
        if (part->keyed) {
            yprof_json_text(out, section->key);
            fputs(": ", out);
        }
        const yprof_query *facts = has_facts ? section->facts : NULL;
        if (part->of_cuts ? !write_only_row(out, host, section->omitted, "{", error)
                          : !write_section(out, host, section, facts, 2, error))
            return false;
    }
    end_list(out, items, 1, part->keyed ? '}' : ']');
    return true;
}

bool yprof_json_report(FILE *out, const yprof_host *host, const yprof_report *report,
                       yprof_error *error)
{
    fputs("{\n  \"report\": ", out);
    yprof_json_text(out, report->name);
    for (size_t i = 0; i < YPROF_COUNT(members); i++)
        if (!write_member(out, host, report, &members[i], error))
            return false;
    fputs("\n}", out);
    return true;
}
