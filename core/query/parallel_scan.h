/* Scans a heap for several queries at once, on as many threads as that takes. */
#ifndef CORE_QUERY_PARALLEL_SCAN_H
#define CORE_QUERY_PARALLEL_SCAN_H

#include "query/node.h"

typedef struct scan_job {
    const yprof_query *query;
    batch_visitor *visit;
    void *context;
} scan_job;

/* Whether the query only filters a heap's blocks, so that its chunks can be read apart. */
bool can_scan_in_parallel(const yprof_query *query, read_mode mode);
/* As query_scan for each job. All their queries are of one heap. */
bool parallel_scan(const scan_job *jobs, size_t count, yprof_error *error);

#endif
