/* The records that the runtime writes into its rings. */
#ifndef CORE_PROTOCOL_RECORDS_H
#define CORE_PROTOCOL_RECORDS_H

#include <stddef.h>
#include <stdint.h>
#include <yprof/runtime.h>

#include "protocol/note.h"

/* In words of 8 bytes. */
enum { MAX_RECORD_WORDS = 8 + YPROF_RECORD_MAX / 8 + UNWIND_MAX_FRAMES };

/* A record is a header word, its ticks, and then what its kind lists. A stack is the frames of an
 * unwind_delta, up to the record's end, and `detail` is its stack_detail. */
typedef enum record_kind {
    RECORD_ALLOCATED = 1, /* key, bytes, stack */
    RECORD_SAMPLED,       /* key, bytes, weight, stack */
    RECORD_REPLACED,      /* key, bytes, the key that is freed first, stack */
    RECORD_MOVED,         /* key, bytes, the key that was YPROF_MOVING, stack */
    RECORD_KEY,           /* key; `detail` is a yprof_heap_verb */
    RECORD_RANGE_FREED,   /* key, bytes */

    /* Data records: a number and a size, followed by that many bytes. */
    RECORD_MESSAGE,         /* channel, data */
    RECORD_MESSAGE_STACKED, /* channel, data, stack */
    RECORD_CODE,            /* 0, a note of the unwinder's */
    RECORD_THREAD,          /* the tid of the thread that writes this ring from now on */
    RECORD_BORROWER,        /* the same, but the thread before it lives on */
    RECORD_THREAD_NAME,     /* tid, name */
    RECORD_SPAWNED,         /* pid, the program that it runs */
    RECORD_NOT_SPAWNED,     /* pid or 0 if unknown, of a child that has run no program */
    RECORD_LAUNCHER,        /* a shell is about to run unrecorded, only to set our variables */
    RECORD_REAPED,          /* pid or 0 if unknown, a reaped_child */
    RECORD_FORKING,         /* a number, from 1 in each image */
    RECORD_EXITING,         /* 0; only from an image that has forked */
    RECORD_REFUSED,         /* 0, the cause */
    RECORD_INCOMPLETE,      /* whether it concerns the heap, the cause */
    RECORD_HOOKS,           /* see hook_plans.h */
    RECORD_SNAPSHOT,        /* 0, an exit_request */
} record_kind;

typedef struct reaped_child {
    int32_t status;         /* from wait */
    uint32_t may_be_thread; /* as for a debugger */
} reaped_child;

typedef struct record_header {
    uint8_t kind;
    uint8_t heap;
    uint16_t words; /* all of them */
    uint32_t detail;
} record_header;

enum { RECORD_START = 2, DATA_START = RECORD_START + 2 };

static inline uint64_t header_pack(record_header header)
{
    return header.kind | (uint64_t)header.heap << 8 | (uint64_t)header.words << 16 |
           (uint64_t)header.detail << 32;
}

static inline record_header header_unpack(uint64_t word)
{
    return (record_header){(uint8_t)word, (uint8_t)(word >> 8), (uint16_t)(word >> 16),
                           (uint32_t)(word >> 32)};
}

static inline size_t words_for(size_t bytes)
{
    return (bytes + 7) / 8;
}

#endif
