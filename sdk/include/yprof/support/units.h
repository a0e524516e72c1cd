/* Quantities as people type and read them. */
#ifndef YPROF_SUPPORT_UNITS_H
#define YPROF_SUPPORT_UNITS_H

#include <yprof/error.h>
#include <yprof/model.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct yprof_label {
    char text[40];
} yprof_label;

/* "4096", "64MiB", "1.5 GB". kB, MB, ... are powers of 1000; KiB, MiB, ... and K, M, ... of 1024.
 */
bool yprof_parse_bytes(const char *text, int64_t *bytes, yprof_error *error);
/* "16.6ms": ns, us, ms, s, min or h. Only 0 needs no unit. */
bool yprof_parse_time(const char *text, int64_t *nanoseconds, yprof_error *error);

/* "1,234", "3.35 MiB", "16.6 ms", "12.5%", "0x7f00"; "not measured" for nil. */
yprof_label yprof_label_int(yprof_cell value, yprof_unit unit);
yprof_label yprof_label_float(double value, yprof_unit unit);

#ifdef __cplusplus
}
#endif

#endif
