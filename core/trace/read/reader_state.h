/* The reader's state, for the files that make it up. */
#ifndef CORE_TRACE_READ_READER_STATE_H
#define CORE_TRACE_READ_READER_STATE_H

#include <pthread.h>

#include "trace/read/chunks.h"
#include "trace/read/trace.h"

struct trace_reader {
    chunk_reader *chunks;
    pthread_mutex_t lock;
    YPROF_ARRAY(yprof_cell) stream_rows;
    YPROF_ARRAY(const char *) reasons, table_names;
    YPROF_ARRAY(yprof_heap_info) heap_infos;
};

/* Always false. */
bool damaged(const trace *self, yprof_error *error, const char *what);

/* Whether a cell can index an array of this length. */
static inline bool below(yprof_cell cell, size_t count)
{
    return (uint64_t)cell < count;
}

/* 0 for a stream that the trace lacks. */
uint64_t rows_in(const trace *self, uint64_t stream);

/* A column of a chunk that must have this many rows, or any number if 0. Good until the next. */
bool find_column(const trace *self, yprof_key key, size_t rows, size_t column, stored_column *found,
                 yprof_error *error);
bool decode_column(const trace *self, const stored_column *column, yprof_cell *cells,
                   yprof_error *error);
/* Whether every cell can index an array of this length; nil too, if `or_nil`. */
bool check_ids(const trace *self, const stored_column *column, size_t count, bool or_nil,
               yprof_error *error);

/* Gives each row of a stream to `take`, which returns false for one that makes no sense. */
typedef bool row_fn(void *context, const void *row);
bool read_rows(const trace *self, uint64_t stream, size_t width, row_fn *take, void *context,
               yprof_error *error);
/* The same from row `first` on. The chunks before it need not exist. */
bool read_rows_from(const trace *self, uint64_t stream, uint64_t first, size_t width, row_fn *take,
                    void *context, yprof_error *error);

/* A place in a stream of strings. */
typedef struct string_cursor {
    size_t chunks; /* that were read */
    YPROF_ARRAY(char) text;
    size_t at;     /* where in `text` the next string starts */
    uint64_t last; /* the stored id of the one before it */
} string_cursor;

typedef struct string_loader {
    uint64_t stream;
    string_cursor loading;
    YPROF_ARRAY(uint32_t) ids; /* in the trace's names, by stored id */

    string_cursor skimming;
    yprof_map picked; /* the same for some strings past those */
    size_t rewinds;
} string_loader;

/* Loads strings until `ids` has the stored id `wanted`, or the stream ends. */
bool strings_load(const trace *self, string_loader *loader, uint64_t wanted, yprof_error *error);
/* Turns stored ids into ids of the trace's names, and keeps no other string of a long stream. */
bool strings_pick(const trace *self, string_loader *loader, yprof_cell *cells, size_t count,
                  yprof_error *error);
/* The same for ids up to `highest`, loading all of those. */
bool strings_translate(const trace *self, string_loader *loader, yprof_cell highest,
                       yprof_cell *cells, size_t count, yprof_error *error);
void strings_release(string_loader *loader);

bool load_names(trace *self, yprof_error *error);

bool heap_reader_open(trace *self, stored_heap *heap, const heap_row *row, yprof_error *error);
void heap_reader_close(stored_heap *heap);

#endif
