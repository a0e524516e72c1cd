#include "base/log.h"

#include <yprof/support/text.h>

void log_message(const char *format, ...)
{
    yprof_error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    yprof_buffer plain = {0};
    yprof_append_plain(&plain, line.text, "\n\t");
    fprintf(stderr, "yprof: %s\n", yprof_buffer_text(&plain));
    YPROF_RELEASE(&plain);
}
