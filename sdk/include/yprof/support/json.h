/* JSON output: valid UTF-8 whatever the input, safe inside a script element and on a terminal. */
#ifndef YPROF_SUPPORT_JSON_H
#define YPROF_SUPPORT_JSON_H

#include <yprof/support/rows.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A string, with its quotes. */
void yprof_json_text(FILE *out, const char *text);

/* A cell of the current row. Integers are exact, addresses are hexadecimal strings, nil is null,
 * and a stack is an array of {name, file, line, module, inlined, wrapper}, innermost first. */
void yprof_json_cell(FILE *out, const yprof_rows *rows, size_t column);
/* The same two, to a buffer. */
void yprof_json_append_text(yprof_buffer *buffer, const char *text);
void yprof_json_append_cell(yprof_buffer *buffer, const yprof_rows *rows, size_t column);
/* The current row, as an object. */
void yprof_json_row(FILE *out, const yprof_rows *rows);

/* What a section holds: its text, its bare value, or an array of its rows. */
bool yprof_json_section(FILE *out, const yprof_host *host, const yprof_section *section,
                        yprof_error *error);
/* {"report", "text", "values", "tables", "omitted", "checks"}; all sections with rows are tables.
 */
bool yprof_json_report(FILE *out, const yprof_host *host, const yprof_report *report,
                       yprof_error *error);

#ifdef __cplusplus
}
#endif

#endif
