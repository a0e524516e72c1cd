/* OpenGL programs with known frames: `cases CASE API`. Each fails at a GL error. */
#include <string.h>
#include <unistd.h>
#include <yprof/client.h>

#include "rig.h"

static const char *api;

static GLuint compile(GLenum stage, const char *body)
{
    const bool embedded = strstr((const char *)glGetString(GL_VERSION), "OpenGL ES");
    const char *parts[] = {
        embedded ? "#version 300 es\nprecision highp float;\n" : "#version 330\n", body};
    const GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 2, parts, NULL);
    glCompileShader(shader);
    return shader;
}

/* It covers the window, and does `rounds` of arithmetic for each pixel. */
OPAQUE static void build_program(void (*link)(GLuint program))
{
    const GLuint program = glCreateProgram();
    glAttachShader(program,
                   compile(GL_VERTEX_SHADER,
                           "void main() { gl_Position = "
                           "vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1); }"));
    glAttachShader(program,
                   compile(GL_FRAGMENT_SHADER,
                           "uniform int rounds; out vec4 color; void main() {"
                           "color = gl_FragCoord;"
                           "for (int i = 0; i < rounds; i++) color = sin(color + 1.0); }"));
    link(program);
    glUseProgram(program);
    GLuint array = 0;
    glGenVertexArrays(1, &array);
    glBindVertexArray(array);
}

static void draw(int rounds)
{
    glUniform1i(0, rounds);
    glDrawArrays(GL_TRIANGLES, 0, 3);
}

enum { HEAVY = 1500 };

OPAQUE static void present(const rig *window)
{
    rig_swap(window);
    EXPECT(glGetError() == GL_NO_ERROR);
}

static void clear_frames(const rig *window, int count)
{
    for (int i = 0; i < count; i++) {
        glClear(GL_COLOR_BUFFER_BIT);
        present(window);
    }
}

static void plain(void)
{
    const rig window = rig_open(api);
    clear_frames(&window, 6);
}

static void steady(void)
{
    const rig window = rig_open(api);
    build_program(glLinkProgram);
    for (int frame = 0; frame < 2000; frame++) {
        draw(1);
        present(&window);
    }
}

/* Frame 4 is heavy, and so is 6, which waits for its work. Frame 8 sleeps before it draws, and 9
 * after it has waited. */
static void hitches(void)
{
    const rig window = rig_open(api);
    build_program(rig_function(&window, "glLinkProgram"));
    build_program(glLinkProgram);
    for (int frame = 1; frame <= 10; frame++) {
        if (frame == 8)
            usleep(400000);
        draw(frame == 4 || frame == 6 ? HEAVY : 1);
        if (frame == 6 || frame == 9)
            glFinish();
        if (frame == 9)
            usleep(400000);
        present(&window);
    }
}

/* The even frames are the heavy window's. */
static void two_windows(void)
{
    const rig windows[] = {rig_open(api), rig_open(api)};
    for (int frame = 0; frame < 8; frame++) {
        rig_use(&windows[frame % 2]);
        if (frame < 2)
            build_program(glLinkProgram);
        draw(frame % 2 ? HEAVY : 1);
        present(&windows[frame % 2]);
    }
}

/* A new context may get the address of an old one. */
static void reopened(void)
{
    for (int round = 0; round < 4; round++) {
        const rig window = rig_open(api);
        clear_frames(&window, 3);
        rig_close(&window, round % 2);
    }
}

static void own_queries(const rig *window)
{
    /* Names that it never generated, and queries that last across swaps. */
    glBeginQuery(GL_TIME_ELAPSED, 1);
    glBeginQuery(GL_SAMPLES_PASSED, 2);
    for (int i = 0; i < 2; i++) {
        draw(1);
        present(window);
    }
    glEndQuery(GL_SAMPLES_PASSED);
    glEndQuery(GL_TIME_ELAPSED);
    GLuint samples = 0;
    glGetQueryObjectuiv(2, GL_QUERY_RESULT, &samples);
    EXPECT(samples == 2 * 128 * 128);
    for (GLuint name = 3; name < 1000; name++)
        EXPECT(!glIsQuery(name));
}

static void own_query_buffer(const rig *window)
{
    GLuint buffer = 0;
    GLint bound = 0;
    char bytes[] = "untouched";
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_QUERY_BUFFER, buffer);
    glBufferData(GL_QUERY_BUFFER, sizeof bytes, bytes, GL_DYNAMIC_READ);
    clear_frames(window, 2);
    glGetIntegerv(GL_QUERY_BUFFER_BINDING, &bound);
    glGetBufferSubData(GL_QUERY_BUFFER, 0, sizeof bytes, bytes);
    EXPECT((GLuint)bound == buffer && strcmp(bytes, "untouched") == 0);
}

static void own_state(void)
{
    const rig window = rig_open(api);
    build_program(glLinkProgram);
    clear_frames(&window, 2);
    own_queries(&window);
    own_query_buffer(&window);

    glEnable(0);
    rig_swap(&window);
    EXPECT(glGetError() == GL_INVALID_ENUM);

    glNewList(1, GL_COMPILE);
    present(&window);
    glEndList();
    clear_frames(&window, 2);
}

/* OpenGL ignores the names that are not in use. */
static void stale_names(void)
{
    const rig window = rig_open(api);
    clear_frames(&window, 2);
    for (GLuint name = 1; name < 1000; name++)
        glDeleteQueries(1, &name);
    clear_frames(&window, 4);
}

static void failed_swap(void)
{
    const rig window = rig_open(api);
    clear_frames(&window, 2);
    EXPECT(!eglSwapBuffers(window.egl, EGL_NO_SURFACE) && eglGetError() == EGL_BAD_SURFACE);
    EXPECT(!eglMakeCurrent(window.egl, window.surface, window.surface, (EGLContext)&window) &&
           eglGetError() == EGL_BAD_CONTEXT);
    clear_frames(&window, 2);
}

/* Each of its own frames has two swaps. */
static void marked(void)
{
    const rig window = rig_open(api);
    yprof_frame_profiler *frames = yprof_frames_create(8);
    clear_frames(&window, 1);
    for (int i = 0; i < 3; i++) {
        yprof_frames_begin(frames, 128, 128, 0, 0);
        clear_frames(&window, 2);
        yprof_frames_end(frames, 1000);
    }
    yprof_frames_destroy(frames);
}

/* It answers each byte of its input with three swaps. */
static void serve(void)
{
    const rig window = rig_open(api);
    for (puts("ready"); fflush(stdout) == 0 && getchar() != EOF; puts("done"))
        clear_frames(&window, 3);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"plain", plain},
                 {"hitches", hitches},
                 {"two_windows", two_windows},
                 {"reopened", reopened},
                 {"own_state", own_state},
                 {"failed_swap", failed_swap},
                 {"marked", marked},
                 {"serve", serve},
                 {"steady", steady},
                 {"stale_names", stale_names}};
    EXPECT(count == 3);
    api = arguments[2];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, arguments[1]) == 0)
            return cases[i].run(), 0;
    return 2;
}
