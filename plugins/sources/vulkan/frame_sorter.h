/* Sorts one process image's passes into frames, and holds each frame until its GPU times come. */
#ifndef VULKAN_FRAME_SORTER_H
#define VULKAN_FRAME_SORTER_H

#include <yprof/host.h>
#include <yprof/support/intern.h>

#include "clock.h"
#include "wire.h"

#define NO_STAMP UINT32_MAX

typedef struct submission {
    size_t references;
    uint64_t queue;
    int64_t time;
    uint32_t thread;
    uint32_t view;
    bool serialized;
    bool waiting; /* for its ticks */
    bool lost;    /* they never came */
    gpu_clock clock;
    YPROF_ARRAY(int64_t) times; /* of its stamped steps */
} submission;

/* The program's own id for a frame, from VkFrameBoundaryEXT. */
typedef struct frame_tag {
    bool given;
    uint64_t id;
} frame_tag;

typedef struct pass {
    submission *submission; /* holds a reference */
    uint32_t begin, end;    /* indices of its times, or NO_STAMP */
    uint32_t label;         /* a string id */
    const char *plain_name; /* interned, so equal names have one address */
    uint64_t pipeline;      /* its only one, or 0 */
    yprof_cell pipeline_name;
    bool named; /* by the program; otherwise the label is the plain name */
    uint8_t command;
    uint8_t ends_missed;
    frame_tag tag;
    int64_t bytes;
} pass;

typedef YPROF_ARRAY(pass) pass_list;

typedef enum frame_end { END_UNDECIDED, END_AT_SUBMIT, END_AT_PRESENT, END_AT_BOUNDARY } frame_end;

/* Something that may end a frame. */
typedef struct frame_event {
    frame_end kind;
    int64_t time;
    uint32_t thread;
    frame_tag tag;
    uint64_t queue;
} frame_event;

typedef struct frame {
    struct frame *next;
    int64_t index;
    int64_t start;
    frame_event end;
    pass_list passes;
    size_t ready; /* how many of the first passes are known not to wait */
} frame;

typedef struct frame_tables {
    const yprof_host *host;
    yprof_table *frames;
    yprof_table *passes;
} frame_tables;

typedef struct undecided_submit {
    frame_event event;
    size_t passes; /* how many were open after it */
} undecided_submit;

typedef struct frame_sorter {
    const frame_tables *tables;
    frame_end ends;
    bool forced; /* by the user; otherwise a better kind of end takes over once one is seen */
    int64_t present_timeout; /* how long submissions are held in case a present follows */

    int64_t start; /* of the open frame; nil before the first submission */
    int64_t count;
    frame_tag last_tag;
    pass_list open;
    YPROF_ARRAY(undecided_submit) undecided;
    frame *oldest, *newest;
    yprof_map by_tag; /* of those, the latest with each id */
    size_t buffered;  /* passes and frames */
    yprof_interner identities;
} frame_sorter;

void submission_release(submission *self);

/* Call it before a submission's passes. */
void frames_start(frame_sorter *self, int64_t time);
void frames_add_pass(frame_sorter *self, pass added);
void frames_event(frame_sorter *self, frame_event event);
/* Writes the frames that have all their GPU times. */
void frames_flush(frame_sorter *self, int64_t now);
/* Writes all the rest, with what is missing as nil. */
void frames_finish(frame_sorter *self);
void frames_release(frame_sorter *self);

/* rows.c */
bool declare_tables(frame_tables *tables, const yprof_host *host, yprof_error *error);
/* A frame whose index is nil has no row: its passes lie outside any frame. */
void write_frame(const frame_tables *tables, yprof_interner *identities, const frame *written);

#endif
