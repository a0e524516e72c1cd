/* Text that came from a profiled program: any bytes at all, which must stay text. */
#ifndef YPROF_SUPPORT_TEXT_H
#define YPROF_SUPPORT_TEXT_H

#include <stdint.h>
#include <yprof/support/array.h>

#ifdef __cplusplus
extern "C" {
#endif

#define YPROF_REPLACEMENT 0xfffdU
#define YPROF_REPLACEMENT_TEXT "\xef\xbf\xbd"

/* A growable string. A zeroed one is empty; free it with YPROF_RELEASE. */
typedef YPROF_ARRAY(char) yprof_buffer;

/* The contents, ended by a NUL that is not counted. Valid until the buffer changes. */
const char *yprof_buffer_text(yprof_buffer *buffer);
void yprof_append(yprof_buffer *buffer, const char *text);

/* Appends valid UTF-8 that cannot steer a terminal: control characters, but for those in `keep`,
 * are spelled out as \n or \x1b, and so are the marks that reorder text. */
void yprof_append_plain(yprof_buffer *buffer, const char *text, const char *keep);

/* Decodes one character and steps over it. A byte that starts no valid character reads as
 * YPROF_REPLACEMENT. */
uint32_t yprof_utf8_next(const char **text);

#ifdef __cplusplus
}
#endif

#endif
