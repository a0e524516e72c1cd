#include "rig.h"

#include <EGL/eglext.h>
#include <string.h>

enum { SIZE = 128 };

static Window make_window(Display *display, const XVisualInfo *visual)
{
    const Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {
        .colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    const Window window =
        XCreateWindow(display, root, 0, 0, SIZE, SIZE, 0, visual->depth, InputOutput,
                      visual->visual, CWColormap | CWBorderPixel, &attributes);
    XMapWindow(display, window);
    return window;
}

static void open_glx(rig *self, bool core)
{
    int count = 0;
    GLXFBConfig *configs =
        glXChooseFBConfig(self->display, 0, (const int[]){GLX_DOUBLEBUFFER, True, None}, &count);
    EXPECT(count > 0);
    self->window = make_window(self->display, glXGetVisualFromFBConfig(self->display, *configs));
    const PFNGLXCREATECONTEXTATTRIBSARBPROC create =
        rig_function(self, "glXCreateContextAttribsARB");
    const int version[] = {GLX_CONTEXT_MAJOR_VERSION_ARB, 3, GLX_CONTEXT_MINOR_VERSION_ARB, 3,
                           None};
    self->glx = core ? create(self->display, *configs, NULL, True, version)
                     : glXCreateNewContext(self->display, *configs, GLX_RGBA_TYPE, NULL, True);
    EXPECT(self->glx);
}

static void open_egl(rig *self)
{
    self->egl = eglGetDisplay(self->display);
    EGLConfig config = NULL;
    EGLint count = 0;
    EGLint id = 0;
    const EGLint wanted[] = {EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_RED_SIZE, 8, EGL_NONE};
    EXPECT(eglInitialize(self->egl, NULL, NULL) &&
           eglChooseConfig(self->egl, wanted, &config, 1, &count) && count == 1 &&
           eglGetConfigAttrib(self->egl, config, EGL_NATIVE_VISUAL_ID, &id));
    XVisualInfo visual = {.visualid = (VisualID)id};
    self->window =
        make_window(self->display, XGetVisualInfo(self->display, VisualIDMask, &visual, &count));
    self->surface = eglCreateWindowSurface(self->egl, config, self->window, NULL);
    self->context = eglCreateContext(self->egl, config, EGL_NO_CONTEXT,
                                     (const EGLint[]){EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE});
    EXPECT(self->surface && self->context);
}

rig rig_open(const char *api)
{
    rig self = {XOpenDisplay(NULL), .with_damage = strcmp(api, "damage") == 0};
    EXPECT(self.display);
    if (strcmp(api, "gles") == 0 || self.with_damage)
        open_egl(&self);
    else
        open_glx(&self, strcmp(api, "core") == 0);
    rig_use(&self);
    return self;
}

void rig_use(const rig *self)
{
    EXPECT(self->egl ? eglMakeCurrent(self->egl, self->surface, self->surface, self->context)
                     : (EGLBoolean)glXMakeCurrent(self->display, self->window, self->glx));
}

void rig_swap(const rig *self)
{
    if (self->with_damage) {
        const PFNEGLSWAPBUFFERSWITHDAMAGEKHRPROC swap =
            rig_function(self, "eglSwapBuffersWithDamageKHR");
        EXPECT(swap(self->egl, self->surface, NULL, 0));
    } else if (self->egl) {
        EXPECT(eglSwapBuffers(self->egl, self->surface));
    } else {
        glXSwapBuffers(self->display, self->window);
    }
}

void rig_close(const rig *self, bool politely)
{
    if (self->egl) {
        EXPECT(!politely || eglDestroyContext(self->egl, self->context));
        EXPECT(eglMakeCurrent(self->egl, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT));
        eglTerminate(self->egl);
    } else {
        glXMakeCurrent(self->display, None, NULL);
        if (politely)
            glXDestroyContext(self->display, self->glx);
    }
    XCloseDisplay(self->display);
}

void *rig_function(const rig *self, const char *name)
{
    return self->egl ? (void *)eglGetProcAddress(name)
                     : (void *)glXGetProcAddressARB((const GLubyte *)name);
}
