/* The functions of GLX, EGL and OpenGL that are hooked. Those that a library exports are patched,
 * so it does not matter how the program finds them. The rest have no name but for GetProcAddress,
 * which gives the program a wrapper. */
#include <stdatomic.h>
#include <stdio.h>
#include <yprof/hooks.h>

#include "contexts.h"
#include "session.h"

gl_session session;

/* A hook passes on all six registers that can hold arguments, and the one that holds the result. */
typedef uintptr_t word;
typedef word any_fn(word a, word b, word c, word d, word e, word f);

#define WORDS word a, word b, word c, word d, word e, word f
#define INLINE __attribute__((always_inline)) static inline
#define COUNT(array) (sizeof(array) / sizeof *(array))

static any_fn *original_of(yprof_hooked hooked)
{
    return (any_fn *)yprof_definition_of(hooked)->original;
}

static gl_loader *loader_of(yprof_hooked hooked)
{
    return (gl_loader *)yprof_definition_of(hooked)->companion;
}

/* GLX's Bool and EGLBoolean have 32 bits. */
static bool is_true(word result)
{
    return (uint32_t)result;
}

/* ---- Waits ---- */

/* The hooks may start before the C library does, which is too early to ask the loader. */
static const yprof_waits *find_waits(void)
{
    static const yprof_waits *found;
    static atomic_uint found_in;
    if (found_in != session.channel) {
        session.runtime->begin_own();
        found = session.runtime->channel("waits") ? yprof_waits_find() : NULL;
        session.runtime->end_own();
        found_in = session.channel;
    }
    return found;
}

static void report_wait(const char *call, const char *kind, int64_t start, const void *caller)
{
    message wait = {MESSAGE_WAIT, .wait = {monotonic_now() - start}};
    if (!start || wait.wait.duration < YPROF_WAITS_THRESHOLD)
        return;
    snprintf(wait.wait.call, sizeof wait.wait.call, "%s", call);
    snprintf(wait.wait.kind, sizeof wait.wait.kind, "%s", kind);
    send_message(&wait, caller);
}

INLINE word timed(const char *call, const char *kind, any_fn *original, WORDS)
{
    const yprof_waits *waits = find_waits();
    const int64_t start = waits ? 0 : monotonic_now();
    if (waits)
        waits->begin(call, kind, YPROF_CALLER);
    const word result = original(a, b, c, d, e, f);
    if (waits)
        waits->end(YPROF_CALLER);
    else
        report_wait(call, kind, start, YPROF_CALLER);
    return result;
}

INLINE word drain(const char *call, const char *kind, any_fn *original, WORDS)
{
    contexts_before_drain();
    const word result = timed(call, kind, original, a, b, c, d, e, f);
    contexts_after_drain();
    return result;
}

/* clang-format off */
#define GL_CALLS(CALL)                                                                             \
    CALL(glCompileShader, timed, "compile") CALL(glCompileShaderARB, timed, "compile")             \
    CALL(glLinkProgram, timed, "compile") CALL(glLinkProgramARB, timed, "compile")                 \
    CALL(glProgramBinary, timed, "compile") CALL(glProgramBinaryOES, timed, "compile")             \
    CALL(glCreateShaderProgramv, timed, "compile") CALL(glSpecializeShader, timed, "compile")      \
    CALL(glProgramStringARB, timed, "compile")                                                     \
    /* A driver that compiles in the background waits here. */                                     \
    CALL(glGetShaderiv, timed, "compile") CALL(glGetProgramiv, timed, "compile")                   \
    CALL(glFinish, drain, "gpu") CALL(glClientWaitSync, timed, "gpu")
/* clang-format on */

#define DEFINE_HOOK(name, how, kind)                                                               \
    static word hook_##name(yprof_hooked hooked, WORDS)                                            \
    {                                                                                              \
        return how(#name, kind, original_of(hooked), a, b, c, d, e, f);                            \
    }
#define DEFINE_WRAPPER(name, how, kind)                                                            \
    static any_fn *next_##name;                                                                    \
    static word wrap_##name(WORDS)                                                                 \
    {                                                                                              \
        return how(#name, kind, next_##name, a, b, c, d, e, f);                                    \
    }

GL_CALLS(DEFINE_HOOK)
GL_CALLS(DEFINE_WRAPPER)
DEFINE_HOOK(eglClientWaitSync, timed, "gpu")
DEFINE_WRAPPER(eglClientWaitSyncKHR, timed, "gpu")

/* ---- Swaps ---- */

/* Of the libraries that gave out wrappers. */
static gl_loader *loaders[EGL + 1];

INLINE word swap(const char *call, window_system system, gl_loader *load, any_fn *original, WORDS)
{
    const uint64_t serial = contexts_before_swap(system, load, (const void *)a);
    const word result = timed(call, "present", original, a, b, c, d, e, f);
    contexts_after_swap(load, serial, system == GLX || is_true(result));
    return result;
}

static word hook_glXSwapBuffers(yprof_hooked hooked, WORDS)
{
    return swap("glXSwapBuffers", GLX, loader_of(hooked), original_of(hooked), a, b, c, d, e, f);
}

static word hook_eglSwapBuffers(yprof_hooked hooked, WORDS)
{
    return swap("eglSwapBuffers", EGL, loader_of(hooked), original_of(hooked), a, b, c, d, e, f);
}

INLINE word swap_by_extension(const char *call, window_system system, any_fn *original, WORDS)
{
    return swap(call, system, loaders[system], original, a, b, c, d, e, f);
}

#define SWAP_EXTENSIONS(CALL)                                                                      \
    CALL(glXSwapBuffersMscOML, swap_by_extension, GLX)                                             \
    CALL(eglSwapBuffersWithDamageKHR, swap_by_extension, EGL)                                      \
    CALL(eglSwapBuffersWithDamageEXT, swap_by_extension, EGL)

SWAP_EXTENSIONS(DEFINE_WRAPPER)

/* ---- Contexts ---- */

static word switch_context(any_fn *original, word context, word surface, WORDS)
{
    contexts_before_switch((const void *)context, surface);
    const word result = original(a, b, c, d, e, f);
    contexts_after_switch((const void *)context, surface, is_true(result));
    return result;
}

static word hook_glXMakeCurrent(yprof_hooked hooked, WORDS)
{
    return switch_context(original_of(hooked), c, b, a, b, c, d, e, f);
}

/* It takes a display, the surfaces to draw and to read, and a context. */
static word hook_make_current(yprof_hooked hooked, WORDS)
{
    return switch_context(original_of(hooked), d, b, a, b, c, d, e, f);
}

static any_fn *next_glXMakeCurrentReadSGI;

static word wrap_glXMakeCurrentReadSGI(WORDS)
{
    return switch_context(next_glXMakeCurrentReadSGI, d, b, a, b, c, d, e, f);
}

static word hook_eglReleaseThread(yprof_hooked hooked, WORDS)
{
    return switch_context(original_of(hooked), 0, 0, a, b, c, d, e, f);
}

static word hook_destroy_context(yprof_hooked hooked, WORDS)
{
    if (b)
        contexts_destroyed((const void *)a, (const void *)b);
    return original_of(hooked)(a, b, c, d, e, f);
}

static word hook_close_display(yprof_hooked hooked, WORDS)
{
    contexts_destroyed((const void *)a, NULL);
    return original_of(hooked)(a, b, c, d, e, f);
}

/* ---- GetProcAddress ---- */

#define LIST_WRAPPER(name, ...) {#name, wrap_##name, &next_##name},

/* The addresses are the same for every context. */
static void *wrap(window_system system, yprof_hooked hooked, const char *name)
{
    static const struct {
        const char *name;
        any_fn *wrapper, **next;
    } wrappers[] = {GL_CALLS(LIST_WRAPPER) SWAP_EXTENSIONS(LIST_WRAPPER)
                        LIST_WRAPPER(eglClientWaitSyncKHR) LIST_WRAPPER(glXMakeCurrentReadSGI)};
    gl_loader *load = (gl_loader *)yprof_definition_of(hooked)->original;
    any_fn *found = load(name);
    for (size_t i = 0; found && name && i < COUNT(wrappers); i++) {
        if (strcmp(name, wrappers[i].name) == 0 && found != wrappers[i].wrapper) {
            loaders[system] = load;
            *wrappers[i].next = found;
            return wrappers[i].wrapper;
        }
    }
    return found;
}

static void *hook_glXGetProcAddress(yprof_hooked hooked, const char *name)
{
    return wrap(GLX, hooked, name);
}

static void *hook_eglGetProcAddress(yprof_hooked hooked, const char *name)
{
    return wrap(EGL, hooked, name);
}

/* ---- The set ---- */

#define HOOK(name, function, ...) {name, (void (*)(void))(function), __VA_ARGS__},
#define LIST_HOOK(name, ...) HOOK(#name, hook_##name)
#define HOOKS(array) .hooks = (array), .count = COUNT(array)

/* clang-format off */
static const yprof_hook glx_hooks[] = {
    HOOK("glXSwapBuffers", hook_glXSwapBuffers, .companion = "glXGetProcAddressARB")
    HOOK("glXMakeCurrent", hook_glXMakeCurrent)
    HOOK("glXMakeContextCurrent", hook_make_current)
    HOOK("glXDestroyContext", hook_destroy_context)
    HOOK("glXGetProcAddress", hook_glXGetProcAddress)
    HOOK("glXGetProcAddressARB", hook_glXGetProcAddress)
};

static const yprof_hook egl_hooks[] = {
    HOOK("eglSwapBuffers", hook_eglSwapBuffers, .companion = "eglGetProcAddress")
    HOOK("eglMakeCurrent", hook_make_current)
    HOOK("eglReleaseThread", hook_eglReleaseThread)
    HOOK("eglDestroyContext", hook_destroy_context)
    HOOK("eglTerminate", hook_close_display)
    HOOK("eglGetProcAddress", hook_eglGetProcAddress)
    HOOK("eglClientWaitSync", hook_eglClientWaitSync)
};

static const yprof_hook x11_hooks[] = {HOOK("XCloseDisplay", hook_close_display)};
static const yprof_hook gl_hooks[] = {GL_CALLS(LIST_HOOK)};
/* clang-format on */

/* With libglvnd, libGL passes its GLX calls on to libGLX. Without, Mesa's has them itself. */
static const yprof_hook_group groups[] = {
    {"GLX", HOOKS(glx_hooks), .sonames = "libGLX.so."},
    {"GLX", HOOKS(glx_hooks), .signature = "MesaGLInteropGLXQueryDeviceInfo",
     .sonames = "libGL.so."},
    {"EGL", HOOKS(egl_hooks), .sonames = "libEGL.so."},
    {"Xlib", HOOKS(x11_hooks), .sonames = "libX11.so."},
    {"OpenGL", HOOKS(gl_hooks), YPROF_HOOK_OPTIONAL,
     .sonames = "libGL.so. libOpenGL.so. libGLESv2.so."},
};

static const yprof_hook_set set = {sizeof set, groups, COUNT(groups)};

void yprof_start_hooks(const yprof_runtime *runtime)
{
    contexts_forget();
    session = (gl_session){.runtime = runtime,
                           .channel = runtime->channel(CHANNEL),
                           .times_gpu = runtime->setting(SETTING_GPU_TIME)};
    if (session.channel)
        runtime->hook(&set);
}
