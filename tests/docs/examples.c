/* Runs the examples in the README and the manual: a page at a time, in order, in one folder.
 *
 *     ```sh               runs, and must succeed
 *     ```sh status=1      runs, and must end with that status
 *     ```ANY file=NAME    is saved for the blocks after it
 *     ```lua              must compile
 *     ```ANY skip         is left alone, like every other language
 *
 * A page finds the test programs on PATH, and in its folder ./catalog, ./slow_frame, ./server, its
 * trace app.yprof, and for comparisons old.yprof (without the leak) and new.yprof. */
#include <criterion/parameterized.h>
#include <glob.h>
#include <lauxlib.h>
#include <yprof/support/memory.h>

#include "support/shell.h"

#define FENCE "```"

typedef struct page {
    char path[1024];
} page;

static void prepare_folder(void)
{
    shell_ok("cp $PROGRAMS/{catalog,server,slow_frame} . &&"
             "yprof record -q -o old.yprof -- ./server 2000 fixed &&"
             "yprof record -q -o new.yprof -- ./server 2000 && cp new.yprof app.yprof");
}

static void compile_lua(const char *place, const char *code)
{
    lua_State *L = luaL_newstate();
    cr_expect(luaL_loadstring(L, code) == LUA_OK, "%s: %s", place, lua_tostring(L, -1));
    lua_close(L);
}

static void run_commands(const char *place, const char *tags, const char *code)
{
    if (strstr(code, "--format html"))
        require_plugin("html");
    const char *status = strstr(tags, "status=");
    const long expected = status ? strtol(strchr(status, '=') + 1, NULL, 10) : 0;
    write_file(".example", code);
    const outcome result = shell("PATH=$PATH:$PROGRAMS timeout 120 bash -e .example");
    cr_expect(result.status == expected, "%s: status %d, not %ld, from\n%s%.2000s", place,
              result.status, expected, code, result.err);
}

static void try_block(const char *place, char *tags, const char *code)
{
    if (strstr(tags, " skip"))
        return;
    if (strncmp(tags, "lua", 3) == 0)
        compile_lua(place, code);
    const char *file = strstr(tags, " file=");
    if (file)
        write_file(strchr(file, '=') + 1, code);
    else if (strcspn(tags, " ") == 2 && strncmp(tags, "sh", 2) == 0)
        run_commands(place, tags, code);
}

ParameterizedTestParameters(docs, examples_run)
{
    static page pages[64];
    glob_t found;
    glob(SOURCE_DIR "/README.md", 0, NULL, &found);
    glob(SOURCE_DIR "/docs/*.md", GLOB_APPEND, NULL, &found);
    const size_t count = found.gl_pathc;
    if (count == 0 || count > YPROF_COUNT(pages))
        abort();
    for (size_t i = 0; i < count; i++)
        snprintf(pages[i].path, sizeof pages[i].path, "%s", found.gl_pathv[i]);
    globfree(&found);
    return cr_make_param_array(page, pages, count);
}

ParameterizedTest(page *current, docs, examples_run)
{
    char *text = yprof_copy(read_file(current->path));
    if (strstr(text, FENCE "sh"))
        prepare_folder();
    int number = 0;
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        number++;
        if (strncmp(line, FENCE, strlen(FENCE)) != 0)
            continue;
        char *end = rest ? strstr(rest, "\n" FENCE) : NULL;
        cr_assert(end, "%s:%d: the block never ends", current->path, number);
        char *place = yprof_format("%s:%d", current->path, number);
        char *code = yprof_format("%.*s\n", (int)(end - rest), rest);
        try_block(place, line + strlen(FENCE), code);
        for (; rest && rest <= end + 1; number++)
            strsep(&rest, "\n");
        free(place);
        free(code);
    }
    free(text);
}
