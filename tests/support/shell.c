#include "support/shell.h"

#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yprof/support/array.h>

static char *folder;
static YPROF_ARRAY(char *) texts;
static YPROF_ARRAY(json_t *) documents;

static char *kept(char *text)
{
    YPROF_PUSH(&texts, text);
    return text;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_scratch(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch(void)
{
    if (folder)
        return folder;
    const char *parent = getenv("TMPDIR");
    folder = yprof_format("%s/yprof-test-XXXXXX", parent ? parent : "/tmp");
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    atexit(remove_scratch);
    const char *bin = getenv("YPROF_TEST_BIN");
    setenv("PATH", kept(yprof_format("%s:%s", bin ? bin : BUILD_DIR "/bin", getenv("PATH"))), 1);
    setenv("PROGRAMS", BUILD_DIR "/tests/programs", 1);
    setenv("SOURCE", SOURCE_DIR, 1);
    setenv("BUILD", BUILD_DIR, 1);
    /* Criterion's sandbox sets these; a tested program should not inherit them. */
    unsetenv("BXFI_MAP");
    unsetenv("GMON_OUT_PREFIX");
    return folder;
}

static const char *read_and_close(FILE *file)
{
    cr_assert(fseek(file, 0, SEEK_END) == 0);
    const size_t size = (size_t)ftell(file);
    char *text = kept(YPROF_NEW(char, size + 1));
    rewind(file);
    cr_assert(fread(text, 1, size, file) == size);
    fclose(file);
    return text;
}

static outcome run(const char *format, va_list arguments, bool must_succeed)
{
    scratch();
    char *command = NULL;
    cr_assert(vasprintf(&command, format, arguments) >= 0);
    kept(command);
    FILE *out = tmpfile();
    FILE *err = tmpfile();
    cr_assert(out && err);

    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&streams, fileno(out), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&streams, fileno(err), STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&streams, STDERR_FILENO + 1);
    char *const words[] = {"bash", "-o", "pipefail", "-c", command, NULL};
    pid_t child = 0;
    int status = 0;
    cr_assert(posix_spawnp(&child, words[0], &streams, NULL, words, environ) == 0);
    cr_assert(waitpid(child, &status, 0) == child);
    posix_spawn_file_actions_destroy(&streams);

    const outcome result = {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                            read_and_close(out), read_and_close(err)};
    cr_assert(!must_succeed || result.status == 0, "status %d from: %s\n%.4000s", result.status,
              command, result.err);
    return result;
}

#define RUN(format, must_succeed)                                                                  \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        const outcome result = run(format, arguments, must_succeed);                               \
        va_end(arguments);                                                                         \
        result;                                                                                    \
    })

outcome shell(const char *format, ...)
{
    return RUN(format, false);
}

const char *shell_ok(const char *format, ...)
{
    return RUN(format, true).out;
}

json_t *shell_json(const char *format, ...)
{
    const char *text = RUN(format, true).out;
    json_error_t error;
    json_t *document = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    cr_assert(document, "not JSON (%s):\n%.4000s", error.text, text);
    YPROF_PUSH(&documents, document);
    return document;
}

int64_t shell_int(const char *format, ...)
{
    const char *text = RUN(format, true).out;
    char *end = NULL;
    const int64_t number = strtoll(text, &end, 10);
    cr_assert(end != text && end[strspn(end, " \n")] == '\0', "not an integer: %.4000s", text);
    return number;
}

void require_command(const char *name)
{
    if (shell("command -v '%s'", name).status != 0)
        cr_skip_test("%s is not installed", name);
}

void require_plugin(const char *name)
{
    if (shell("test -e \"$BUILD/lib/yprof/%s.so\"", name).status != 0)
        cr_skip_test("the plugin %s was not built", name);
}

void write_file(const char *path, const char *text)
{
    scratch();
    FILE *file = fopen(path, "w");
    cr_assert(file, "cannot write %s", path);
    cr_assert(fputs(text, file) >= 0 && fclose(file) == 0);
}

const char *read_file(const char *path)
{
    scratch();
    FILE *file = fopen(path, "r");
    cr_assert(file, "cannot read %s", path);
    return read_and_close(file);
}

json_t *json_at(json_t *root, const char *path)
{
    char *rest = kept(yprof_copy(path));
    for (const char *step; (step = strsep(&rest, "."));) {
        root = json_is_array(root) ? json_array_get(root, strtoul(step, NULL, 10))
                                   : json_object_get(root, step);
        cr_assert(root, "no \"%s\" in the path %s", step, path);
    }
    return root;
}

int64_t json_int_at(json_t *root, const char *path)
{
    const json_t *member = json_at(root, path);
    cr_assert(json_is_integer(member), "%s is not an integer", path);
    return json_integer_value(member);
}

const char *json_text_at(json_t *root, const char *path)
{
    const json_t *member = json_at(root, path);
    cr_assert(json_is_string(member), "%s is not a string", path);
    return json_string_value(member);
}
