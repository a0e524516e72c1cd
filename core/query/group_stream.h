/* The rows of a `group`, without holding them all. */
#ifndef CORE_QUERY_GROUP_STREAM_H
#define CORE_QUERY_GROUP_STREAM_H

#include "query/verbs.h"

/* A query with the rows and columns of `groups` in any order, for scans in the default read_mode.
 * It is `groups` itself if streaming would save nothing. `request` lists all of its aggregates. */
yprof_query *group_stream(yprof_query *groups, const grouping_request *request, yprof_error *error);

#endif
