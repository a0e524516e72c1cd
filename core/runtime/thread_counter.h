/* A thread may have turned the processor's counter off before its process was attached to, and a
 * reading would kill it. The kernel tells each thread only its own setting. */
#ifndef CORE_RUNTIME_THREAD_COUNTER_H
#define CORE_RUNTIME_THREAD_COUNTER_H

#include "runtime/process_image.h"

bool thread_has_counter(void);

/* Call it before this thread stamps anything in the image. */
void stop_counter_if_thread_lacks_it(process_image *image);

#endif
