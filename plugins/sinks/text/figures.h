/* What histograms, charts and trees share. */
#ifndef PLUGINS_TEXT_FIGURES_H
#define PLUGINS_TEXT_FIGURES_H

#include <math.h>
#include <yprof/support/rows.h>

enum { LABEL = 10, EIGHTHS = 8 };

static inline yprof_unit unit_of(const yprof_rows *rows, const char *name)
{
    const yprof_column *column = yprof_rows_column(rows, name);
    return column ? column->unit : YPROF_UNIT_NONE;
}

/* How many of `steps` a share fills; any positive value fills at least one. */
static inline int filled(double value, double whole, int steps)
{
    return value > 0 && value <= whole ? (int)fmax(1, round(value / whole * steps)) : 0;
}

#endif
