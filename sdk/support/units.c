#include <inttypes.h>
#include <math.h>
#include <strings.h>
#include <yprof/support/memory.h>
#include <yprof/support/units.h>

typedef struct scale {
    const char *name;
    double factor;
} scale;

#define KIB 1024.0

/* The first entries of each list, in rising order, are the ones that labels use. */
enum { PRINTED_SIZES = 5, PRINTED_TIMES = 4 };

static const scale sizes[] = {
    {"B", 1},     {"KiB", KIB}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"", 1},
    {"bytes", 1}, {"K", KIB},   {"M", 0x1p20},   {"G", 0x1p30},   {"T", 0x1p40},   {"kB", 1e3},
    {"MB", 1e6},  {"GB", 1e9},  {"TB", 1e12},    {NULL, 0},
};

static const scale times[] = {
    {"ns", 1},    {"µs", 1e3}, {"ms", 1e6},   {"s", 1e9},    {"us", 1e3}, {"μs", 1e3},
    {"sec", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {NULL, 0},
};

static bool parse_scaled(const char *text, const scale *scales, int64_t *result)
{
    text += strspn(text, " \t");
    char *end = NULL;
    const long double number = strtold(text, &end);
    if (end == text || (size_t)(end - text) > strspn(text, "0123456789.eE+") || number < 0)
        return false;
    const char *unit = end + strspn(end, " \t");
    const size_t length = strcspn(unit, " \t\r\n");
    if (unit[length + strspn(unit + length, " \t\r\n")] != '\0')
        return false;
    for (const scale *each = scales; each->name; each++) {
        const bool named = strlen(each->name) == length && !strncasecmp(each->name, unit, length);
        if ((named || (number == 0 && length == 0)) && number * each->factor < 0x1p63L) {
            *result = (int64_t)roundl(number * each->factor);
            return true;
        }
    }
    return false;
}

bool yprof_parse_bytes(const char *text, int64_t *bytes, yprof_error *error)
{
    return parse_scaled(text, sizes, bytes) ||
           yprof_fail(error, "\"%s\" is not a size such as 4096, 64MiB or 1.5GB", text);
}

bool yprof_parse_time(const char *text, int64_t *nanoseconds, yprof_error *error)
{
    return parse_scaled(text, times, nanoseconds) ||
           yprof_fail(error,
                      "\"%s\" is not a time with a unit (ns, us, ms, s, min or h), such as 16.6ms",
                      text);
}

/* Three significant digits, in the largest unit that leaves a whole part. */
static yprof_label scaled(double value, const scale *scales, size_t count, const char *suffix)
{
    size_t at = 0;
    while (at + 1 < count && fabs(value) >= scales[at + 1].factor * 0.9995)
        at++;
    const double shown = value / scales[at].factor;
    const int decimals = at == 0 || fabs(shown) >= 99.95 ? 0 : fabs(shown) >= 9.995 ? 1 : 2;
    yprof_label label;
    snprintf(label.text, sizeof label.text, "%.*f %s%s", decimals, shown, scales[at].name, suffix);
    return label;
}

static yprof_label with_commas(int64_t value)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRId64, value);
    yprof_label label = {""};
    char *out = label.text;
    for (int at = 0; at < length; at++) {
        if (at > (value < 0) && (length - at) % 3 == 0)
            *out++ = ',';
        *out++ = digits[at];
    }
    return label;
}

yprof_label yprof_label_float(double value, yprof_unit unit)
{
    yprof_label label;
    switch (unit) {
    case YPROF_UNIT_BYTES:
        return scaled(value, sizes, PRINTED_SIZES, "");
    case YPROF_UNIT_BYTES_PER_SECOND:
        return scaled(value, sizes, PRINTED_SIZES, "/s");
    case YPROF_UNIT_TIME:
    case YPROF_UNIT_DURATION:
        return scaled(value, times, PRINTED_TIMES, "");
    case YPROF_UNIT_RATIO:
        snprintf(label.text, sizeof label.text, "%.1f%%", value * 100);
        return label;
    default:
        snprintf(label.text, sizeof label.text, "%.6g", value);
        return label;
    }
}

yprof_label yprof_label_int(yprof_cell value, yprof_unit unit)
{
    yprof_label label = {"not measured"};
    if (value == YPROF_NIL)
        return label;
    switch (unit) {
    case YPROF_UNIT_NONE:
        snprintf(label.text, sizeof label.text, "%" PRId64, value);
        return label;
    case YPROF_UNIT_ADDRESS:
        snprintf(label.text, sizeof label.text, "0x%" PRIx64, (uint64_t)value);
        return label;
    case YPROF_UNIT_COUNT:
        return with_commas(value);
    default:
        return yprof_label_float((double)value, unit);
    }
}
