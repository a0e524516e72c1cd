/* What a program can tell yprof about itself: frames, memory timelines, spans, marks and pools.
 * For C11 and C++17, with nothing to link. Without a host, frames and timelines still work inside
 * the program and the rest does nothing, so the calls can stay in shipped code. */
#ifndef YPROF_CLIENT_H
#define YPROF_CLIENT_H

#include <yprof/client/frame_history.h>
#include <yprof/client/frame_statistics.h>
#include <yprof/client/frames.h>
#include <yprof/client/pools.h>
#include <yprof/client/spans.h>
#include <yprof/client/timeline.h>

#endif
