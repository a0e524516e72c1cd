/* What the layer in one process image has sent so far. */
#ifndef VULKAN_IMAGE_H
#define VULKAN_IMAGE_H

#include "debug_names.h"
#include "frame_sorter.h"

typedef struct gpu_queue {
    label_stack labels;
    label_stack buffer_labels; /* these too stay open from one submission to the next */
    yprof_buffer steps;
    int64_t steps_time;
    gpu_clock clock; /* as its last results left it */
} gpu_queue;

typedef struct gpu_image {
    const yprof_host *host;
    object_names objects;
    yprof_interner plain_names;
    yprof_map queues;
    yprof_map waiting; /* submissions, by serial number; holds a reference to each */
    frame_sorter frames;
} gpu_image;

/* `ends` is END_UNDECIDED unless the user chose. */
gpu_image *image_new(const frame_tables *tables, frame_end ends);
/* False if the layer cannot have sent it. */
bool image_handle_record(gpu_image *self, const yprof_record *record);
void image_free(gpu_image *self);

/* steps.c: adds the passes of the queue's steps, and the frame ends among them. */
bool decode_steps(gpu_image *image, gpu_queue *queue, submission *made, int64_t now);

#endif
