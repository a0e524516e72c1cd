#include "plugins/options.h"

#include <errno.h>
#include <math.h>
#include <strings.h>
#include <yprof/support/units.h>

#include "base/string_list.h"

const char *const option_type_names[] = {
    [YPROF_OPT_BOOL] = "boolean",
    [YPROF_OPT_INT] = "integer",
    [YPROF_OPT_FLOAT] = "number",
    [YPROF_OPT_BYTES] = "bytes",
    [YPROF_OPT_TIME] = "time",
    [YPROF_OPT_TEXT] = "text",
    NULL,
};

size_t option_size(yprof_option_type type)
{
    if (type == YPROF_OPT_TEXT)
        return sizeof(const char *);
    return type == YPROF_OPT_BOOL ? sizeof(bool) : sizeof(int64_t);
}

static bool parse_flag(const char *text, bool *flag, yprof_error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < YPROF_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return yprof_fail(error, "\"%s\" is not a boolean: true or false", text);
}

static bool parse_integer(const char *text, int64_t *integer, yprof_error *error)
{
    char *end = NULL;
    errno = 0;
    *integer = strtoll(text, &end, 10);
    return (end != text && !*end && !errno) || yprof_fail(error, "\"%s\" is not an integer", text);
}

static bool parse_number(const char *text, double *number, yprof_error *error)
{
    char *end = NULL;
    *number = strtod(text, &end);
    return (end != text && !*end && isfinite(*number)) ||
           yprof_fail(error, "\"%s\" is not a number", text);
}

static bool check_choice(const char *choices, const char *text, yprof_error *error)
{
    string_list valid = {0};
    string_list_split(&valid, choices, "|");
    bool known = false;
    YPROF_EACH (choice, &valid)
        known |= strcmp(*choice, text) == 0;
    if (!known)
        return fail_unknown(error, "value", text, &valid);
    string_list_release(&valid);
    return true;
}

bool option_parse(const yprof_option *option, const char *text, option_value *value,
                  yprof_error *error)
{
    switch (option->type) {
    case YPROF_OPT_BOOL:
        return parse_flag(text, &value->flag, error);
    case YPROF_OPT_INT:
        return parse_integer(text, &value->integer, error);
    case YPROF_OPT_FLOAT:
        return parse_number(text, &value->number, error);
    case YPROF_OPT_BYTES:
        return yprof_parse_bytes(text, &value->integer, error);
    case YPROF_OPT_TIME:
        return yprof_parse_time(text, &value->integer, error);
    case YPROF_OPT_TEXT:
        value->text = text;
        return !option->choices || check_choice(option->choices, text, error);
    }
    return yprof_fail(error, "its type is unknown to this yprof");
}
