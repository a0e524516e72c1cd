/* A window with a context, through GLX or EGL. */
#ifndef TESTS_OPENGL_RIG_H
#define TESTS_OPENGL_RIG_H

#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <GL/glx.h>
#include <stdbool.h>

#include "heap_cases/case.h"

typedef struct rig {
    Display *display;
    Window window;
    GLXContext glx;
    EGLDisplay egl;
    EGLSurface surface;
    EGLContext context;
    bool with_damage;
} rig;

/* `api` is glx (a compatibility profile), core, gles, or damage (gles, swapped by an extension).
 * The new context is current. */
rig rig_open(const char *api);
void rig_use(const rig *self);
void rig_swap(const rig *self);
/* With `politely`, the context is released and destroyed before its display is closed. */
void rig_close(const rig *self, bool politely);

void *rig_function(const rig *self, const char *name);

#endif
