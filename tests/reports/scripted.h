/* Traces with known contents. A script has a step a line; \v in a field stands for a newline.
 *
 *     process|COMMAND          exit|TIME          stop|TIME (the process runs on)
 *     heap|NAME|FLAGS|SAMPLE   free|TIME|KEY      alloc|TIME|KEY|BYTES|WEIGHT|OUTER|...|INNER
 *     table|NAME|COLUMN|...    row|CELL|...       incomplete|REASON
 *     roles|NAME|ROLE|SCOPE|PREFERRED_ORIGIN (declares the last table's columns with these)
 *
 * A frame is FUNCTION, FUNCTION@MODULE or FUNCTION@MODULE@ADDRESS. In a row, a stack is
 * OUTER;...;INNER. */
#ifndef TESTS_REPORTS_SCRIPTED_H
#define TESTS_REPORTS_SCRIPTED_H

#include "support/shell.h"

/* Makes the store NAME.yprof. */
void play_trace(const char *name, const char *script);

/* Makes hostile.yprof: 7 leaked blocks, 2,800 bytes in all, from functions with the worst names. */
void play_hostile_trace(void);
/* Makes NAME.yprof: 100 frames, each with two passes, the last one `slowest` ms long; no heap. */
void play_frames(const char *name, int shadow_ms, int slowest_ms);

/* Fails unless the text is valid UTF-8 with no control character but newlines. */
void assert_plain(const char *text);

#endif
