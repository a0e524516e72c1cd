/* What a snapshot says of a live block. The numbers are stored. */
#ifndef CORE_TRACE_REACH_H
#define CORE_TRACE_REACH_H

typedef enum block_reach {
    REACH_REACHABLE,
    REACH_LOST,
    REACH_INDIRECT, /* only unreachable blocks point to it */
    REACH_KINDS,
} block_reach;

static inline const char *reach_name(block_reach reach)
{
    return reach == REACH_REACHABLE ? "reachable" : reach == REACH_LOST ? "lost" : "indirect";
}

#endif
