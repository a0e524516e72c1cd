/* What one process image has called its objects, and the labels that are open on a queue. */
#ifndef VULKAN_DEBUG_NAMES_H
#define VULKAN_DEBUG_NAMES_H

#include <yprof/support/map.h>
#include <yprof/support/text.h>

#include "wire.h"

/* A zeroed one is empty. */
typedef struct object_names {
    yprof_map texts;
    yprof_map parents;
    yprof_map numbers;
    uint32_t numbered[COMMAND_COUNT];
    yprof_map pipelines; /* their numbers among all pipelines */
} object_names;

void object_set_name(object_names *self, uint64_t key, const char *text, size_t size);
void object_set_parent(object_names *self, uint64_t key, uint64_t parent);
void object_forget(object_names *self, uint64_t key);
/* Its own name, or else its parent's (a view's image, say), or NULL. */
const char *object_name(const object_names *self, uint64_t key);
/* Appends what a pass is called if nothing has a name. It is the same in every frame. */
void append_plain_name(object_names *self, const step *pass, yprof_buffer *name);
/* Appends the name of a pipeline or shader object, or else its number. */
void append_pipeline_name(object_names *self, uint64_t key, yprof_buffer *name);
void object_names_release(object_names *self);

enum { MAX_LABEL_DEPTH = 32 };

/* Programs end labels that they never began, and begin some that they never end. */
typedef struct label_stack {
    char *texts[MAX_LABEL_DEPTH];
    size_t count;
} label_stack;

void label_push(label_stack *self, const char *text, size_t size);
void label_pop(label_stack *self);
void labels_release(label_stack *self);

/* A path is names with slashes between them. */
void path_add(yprof_buffer *path, const char *name);
void path_add_labels(yprof_buffer *path, const label_stack *labels);

#endif
