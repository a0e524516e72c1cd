/* Names one image's generated frames from its perf map, as that stood when they ran. A map has no
 * times, so it is read in rounds, each before the frames that were written by then. Loop thread. */
#ifndef CORE_SYMBOLS_GENERATED_CODE_H
#define CORE_SYMBOLS_GENERATED_CODE_H

#include "trace/names.h"

typedef struct generated_code generated_code;

/* `since` is as for perf_map_file_open. `parent` is that of the image it was forked from, or NULL.
 */
generated_code *generated_code_open(yprof_names *names, int64_t pid, uint64_t since,
                                    generated_code *parent);
/* Reads the rest of the map. */
void generated_code_close(generated_code *self);

void generated_code_begin_round(generated_code *self);

/* The process is about to end, and a runtime may write lines after that. */
void generated_code_exiting(generated_code *self);

uint32_t generated_code_location(generated_code *self, uint64_t address);

/* Changes when an address may have got another location. */
uint64_t generated_code_version(const generated_code *self);

#endif
