#include "gl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct gl_strings {
    const char *(*GetString)(unsigned name);
    const char *(*GetStringi)(unsigned name, unsigned index);
    bool embedded;
    long version; /* 33 for 3.3 */
} gl_strings;

/* A core profile has the list only by index, and versions before 3 only as one text. */
static bool has_extension(const gl_api *gl, const gl_strings *strings, const char *name)
{
    if (strings->version >= 30 && strings->GetStringi) {
        for (int i = gl_integer(gl, GL_NUM_EXTENSIONS); i-- > 0;)
            if (strcmp(strings->GetStringi(GL_EXTENSIONS, (unsigned)i) ?: "", name) == 0)
                return true;
        return false;
    }
    const char *at = strings->GetString(GL_EXTENSIONS) ?: "";
    while ((at = strstr(at, name))) {
        at += strlen(name);
        if (*at == ' ' || !*at)
            return true;
    }
    return false;
}

static bool is_compatibility(const gl_api *gl, const gl_strings *strings)
{
    if (strings->version >= 32)
        return gl_integer(gl, GL_CONTEXT_PROFILE_MASK) & GL_CONTEXT_COMPATIBILITY_PROFILE_BIT;
    if (strings->version == 31)
        return has_extension(gl, strings, "GL_ARB_compatibility");
    return strings->version < 30 ||
           !(gl_integer(gl, GL_CONTEXT_FLAGS) & GL_CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT);
}

/* The text is "4.5 (Core Profile) ..." or "OpenGL ES 3.2 ...". */
static void read_version(gl_strings *strings)
{
    const char *text = strings->GetString(GL_VERSION) ?: "";
    char *rest = NULL;
    strings->embedded = strncmp(text, "OpenGL ES", strlen("OpenGL ES")) == 0;
    strings->version = 10 * strtol(text + strcspn(text, "0123456789"), &rest, 10);
    if (*rest == '.')
        strings->version += strtol(rest + 1, NULL, 10);
}

static void *load_with_suffix(gl_loader *load, const char *name, const char *suffix)
{
    char whole[64];
    snprintf(whole, sizeof whole, "gl%s%s", name, suffix);
    return load(whole);
}

#define LOAD(into, name, suffix) ((into)->name = load_with_suffix(load, #name, suffix))

/* A loader gives an address also for a function that the context lacks, so ask the context. */
bool gl_load(gl_api *gl, gl_loader *load)
{
    gl_strings strings = {0};
    *gl = (gl_api){0};
    if (!LOAD(&strings, GetString, "") || !LOAD(gl, GetIntegerv, ""))
        return false;
    LOAD(&strings, GetStringi, "");
    read_version(&strings);
    if (strings.embedded
            ? !has_extension(gl, &strings, "GL_EXT_disjoint_timer_query")
            : strings.version < 33 && !has_extension(gl, &strings, "GL_ARB_timer_query"))
        return false;
    const char *suffix = strings.embedded ? "EXT" : "";
    void (*get_query)(unsigned, unsigned, int *) = load_with_suffix(load, "GetQueryiv", suffix);
    if (!(get_query && LOAD(gl, GenQueries, suffix) && LOAD(gl, DeleteQueries, suffix) &&
          LOAD(gl, IsQuery, suffix) && LOAD(gl, QueryCounter, suffix) &&
          LOAD(gl, GetQueryObjectuiv, suffix) && LOAD(gl, GetQueryObjectui64v, suffix) &&
          LOAD(gl, IsBuffer, "") && LOAD(gl, BindBuffer, "")))
        return false;
    /* ARB_timer_query does not bring this function, nor do early drivers for OpenGL ES 2. */
    if (strings.embedded ? strings.version >= 30
                         : strings.version >= 32 || has_extension(gl, &strings, "GL_ARB_sync"))
        LOAD(gl, GetInteger64v, "");
    if (!strings.embedded) {
        gl->compatibility = is_compatibility(gl, &strings);
        gl->has_query_buffer = strings.version >= 44 ||
                               has_extension(gl, &strings, "GL_ARB_query_buffer_object") ||
                               has_extension(gl, &strings, "GL_AMD_query_buffer_object");
    }
    gl->software = strstr(strings.GetString(GL_RENDERER) ?: "", "llvmpipe");
    int bits = 0;
    get_query(GL_TIMESTAMP, GL_QUERY_COUNTER_BITS, &bits);
    gl->counter_mask = bits >= 64 || bits < 0 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
    return gl->counter_mask;
}
