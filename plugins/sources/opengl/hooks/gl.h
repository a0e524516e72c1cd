/* The little of OpenGL and OpenGL ES that timing takes, as one context has it. */
#ifndef OPENGL_GL_H
#define OPENGL_GL_H

#include <stdbool.h>
#include <stdint.h>

enum {
    GL_LIST_INDEX = 0x0B33,
    GL_RENDERER = 0x1F01,
    GL_VERSION = 0x1F02,
    GL_EXTENSIONS = 0x1F03,
    GL_NUM_EXTENSIONS = 0x821D,
    GL_CONTEXT_FLAGS = 0x821E,
    GL_QUERY_COUNTER_BITS = 0x8864,
    GL_QUERY_RESULT = 0x8866,
    GL_QUERY_RESULT_AVAILABLE = 0x8867,
    GL_TIMESTAMP = 0x8E28,
    GL_CONTEXT_PROFILE_MASK = 0x9126,
    GL_QUERY_BUFFER = 0x9192,
    GL_QUERY_BUFFER_BINDING = 0x9193,
    GL_CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT = 1,
    GL_CONTEXT_COMPATIBILITY_PROFILE_BIT = 2,
};

/* glXGetProcAddress or eglGetProcAddress. */
typedef void *gl_loader(const char *name);

typedef struct gl_api {
    bool compatibility; /* it has display lists */
    bool has_query_buffer;
    bool software;
    uint64_t counter_mask;

    void (*GetIntegerv)(unsigned name, int *value);
    void (*GetInteger64v)(unsigned name, int64_t *value);
    void (*GenQueries)(int count, unsigned *queries);
    void (*DeleteQueries)(int count, const unsigned *queries);
    uint8_t (*IsQuery)(unsigned query);
    void (*QueryCounter)(unsigned query, unsigned target);
    void (*GetQueryObjectuiv)(unsigned query, unsigned name, unsigned *value);
    void (*GetQueryObjectui64v)(unsigned query, unsigned name, uint64_t *value);
    uint8_t (*IsBuffer)(unsigned buffer);
    void (*BindBuffer)(unsigned target, unsigned buffer);
} gl_api;

/* For the current context; false if that has no timestamp queries. It raises no GL error. */
bool gl_load(gl_api *gl, gl_loader *load);

static inline int gl_integer(const gl_api *gl, unsigned name)
{
    int value = 0;
    gl->GetIntegerv(name, &value);
    return value;
}

#endif
