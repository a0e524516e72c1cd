/* Follows the program's contexts through GLX and EGL, and ends a frame at each swap. */
#ifndef OPENGL_CONTEXTS_H
#define OPENGL_CONTEXTS_H

#include "gl.h"

typedef enum window_system { GLX, EGL } window_system;

/* Every EGL function sets the error that the program may ask for. So those that take a loader are
 * called before the program's own call, or after one that succeeded. */

/* Returns what contexts_after_swap takes. */
uint64_t contexts_before_swap(window_system system, gl_loader *load, const void *display);
void contexts_after_swap(gl_loader *load, uint64_t serial, bool swapped);

/* Around a call that makes another context current, or none. */
void contexts_before_switch(const void *context, uintptr_t surface);
void contexts_after_switch(const void *context, uintptr_t surface, bool switched);

/* Around a call that waits until the GPU has done all the context's work. */
void contexts_before_drain(void);
void contexts_after_drain(void);

/* A NULL context stands for all of the display's. */
void contexts_destroyed(const void *display, const void *context);

/* For a new session, since any of them may have been replaced meanwhile. */
void contexts_forget(void);

#endif
