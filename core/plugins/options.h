/* The one option parser, for plugins, reports, sessions and the command line. */
#ifndef CORE_PLUGINS_OPTIONS_H
#define CORE_PLUGINS_OPTIONS_H

#include <yprof/plugin.h>

/* Which member is set follows from the option's type. */
typedef union option_value {
    bool flag;
    int64_t integer;
    double number;
    const char *text;
} option_value;

/* A text value is `text` itself, not a copy. */
bool option_parse(const yprof_option *option, const char *text, option_value *value,
                  yprof_error *error);

/* Of an option's value in a plugin's state. */
size_t option_size(yprof_option_type type);

/* By yprof_option_type, as users read them; NULL-terminated. */
extern const char *const option_type_names[];

#endif
