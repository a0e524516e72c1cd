/* Follows the program into the programs that it starts, whatever environment it gives them, and
 * tells the host to expect them, so that one which never joins does not go unnoticed. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>

#include "runtime/env_vars.h"
#include "runtime/exit_status.h"
#include "runtime/incompatible.h"
#include "runtime/own_memory.h"
#include "runtime/preloads.h"
#include "runtime/ring_writer.h"

INTERPOSE(execve)
INTERPOSE(execvpe)
INTERPOSE(execveat)
INTERPOSE(fexecve)
INTERPOSE(posix_spawn)
INTERPOSE(posix_spawnp)
INTERPOSE(posix_spawn_file_actions_addclosefrom_np)

/* A program that is about to start. A crash handler may start it, with little stack. */
typedef struct target {
    const char *name; /* for the host: absolute, or as it was given if it is not found */
    char *path;       /* MAX_PATH_TEXT mapped bytes, or NULL */
    preloads ours;
} target;

static void append(target *self, const char *text, size_t length)
{
    const size_t used = strlen(self->path);
    if (used + length < MAX_PATH_TEXT)
        *(char *)mempcpy(self->path + used, text, length) = '\0';
}

static void set_path(target *self, const char *folder, size_t folder_length, const char *file)
{
    const bool absolute = *(folder_length ? folder : file) == '/';
    if (absolute || syscall(SYS_getcwd, self->path, MAX_PATH_TEXT) < 0)
        *self->path = '\0';
    else
        append(self, "/", 1);
    append(self, folder, folder_length);
    append(self, "/", folder_length ? 1 : 0);
    append(self, file, strlen(file));
}

static void search_path(target *self, const char *file)
{
    const char *folders = env_find(environ, "PATH") ?: "/bin:/usr/bin";
    for (const char *end = folders; *end; folders = end + 1) {
        end = strchrnul(folders, ':');
        set_path(self, folders, (size_t)(end - folders), file);
        if (access(self->path, X_OK) == 0)
            return;
    }
    *self->path = '\0';
    append(self, file, strlen(file));
}

static void set_path_at(target *self, int folder, const char *file)
{
    char link[sizeof "/proc/self/fd/4294967295"];
    append_decimal(stpcpy(link, "/proc/self/fd/"), (unsigned)folder);
    if (readlink(link, self->path, MAX_PATH_TEXT - 1) > 0)
        append(self, "/", *file ? 1 : 0);
    append(self, file, strlen(file));
}

/* In place of a folder's descriptor. */
enum { SEARCH_PATH = INT_MIN };

static void find_target(target *self, int folder, const char *file, bool inherits_descriptors)
{
    image_current();
    critical_section saved;
    critical_section_enter(&saved);
    self->path = sandbox_allows(CALLS_FILES) ? memory_map(MAX_PATH_TEXT, PROT_READ | PROT_WRITE,
                                                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                             : NULL;
    self->name = self->path ?: file;
    if (self->path && folder == SEARCH_PATH && !strchr(file, '/'))
        search_path(self, file);
    else if (self->path && folder >= 0 && *file != '/')
        set_path_at(self, folder, file);
    else if (self->path)
        set_path(self, "", 0, file);
    const bool incompatible = sandbox_allows(CALLS_FILES) && is_incompatible_program(self->name);
    critical_section_leave(&saved);
    self->ours = (preloads){0};
    if (!incompatible)
        preloads_open(&self->ours, inherits_descriptors);
}

/* Before exec, or the parent of a vfork would keep the mapping. */
static void release_name(const target *program)
{
    critical_section saved;
    critical_section_enter(&saved);
    if (program->path)
        munmap(program->path, MAX_PATH_TEXT);
    critical_section_leave(&saved);
}

static size_t name_length(const target *program)
{
    return strnlen(program->name, MAX_PATH_TEXT - 1);
}

static void announce_child(pid_t pid, const target *program)
{
    send_data_record(RECORD_SPAWNED, (uint64_t)pid, program->name, name_length(program), NULL);
}

static void announce_exec(const target *program)
{
    process_image *image = image_owned();
    if (image) {
        *(char *)mempcpy(image->shared->next_program, program->name, name_length(program)) = '\0';
        set_exit_reason(image, REASON_EXEC);
    } else if (image_current()) {
        announce_child(getpid(), program);
    }
    release_name(program);
}

/* Otherwise the call is passed on as it is, to fail. */
static bool can_read(const char *file, char *const *variables)
{
    return argument_is_readable(file) && (!variables || argument_is_readable(variables));
}

static int exec_failed(const target *program)
{
    preloads_close(&program->ours);
    process_image *image = image_owned();
    if (image)
        set_exit_reason(image, REASON_NONE);
    else
        report_not_spawned();
    return -1;
}

/* On the caller's stack. */
#define CHILD_ENVIRONMENT(variables, program)                                                      \
    env_for_child(variables, (program).ours.list,                                                  \
                  alloca(env_child_capacity(variables, (program).ours.list) * sizeof(char *)))

/* `call` starts `file`, with `variables`. */
#define EXEC(folder, file, variables, call)                                                        \
    if (!can_read(file, variables))                                                                \
        return call;                                                                               \
    target program;                                                                                \
    find_target(&program, folder, file, true);                                                     \
    announce_exec(&program);                                                                       \
    (variables) = CHILD_ENVIRONMENT(variables, program);                                           \
    call;                                                                                          \
    return exec_failed(&program)

EXPORT int execve(const char *path, char *const arguments[], char *const variables[])
{
    EXEC(AT_FDCWD, path, variables, NEXT(execve)(path, arguments, variables));
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const variables[])
{
    EXEC(SEARCH_PATH, file, variables, NEXT(execvpe)(file, arguments, variables));
}

EXPORT int execveat(int folder, const char *path, char *const arguments[], char *const variables[],
                    int flags)
{
    EXEC(folder, path, variables, NEXT(execveat)(folder, path, arguments, variables, flags));
}

EXPORT int fexecve(int file, char *const arguments[], char *const variables[])
{
    EXEC(file, "", variables, NEXT(fexecve)(file, arguments, variables));
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
    return execvpe(file, arguments, environ);
}

static int exec_list(__typeof__(&execve) exec, const char *file, const char *first, va_list rest,
                     bool ends_with_variables)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    while (va_arg(counted, char *))
        count++;
    va_end(counted);

    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(file, arguments, ends_with_variables ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, ends_with_variables)                                                 \
    EXPORT int name(const char *file, const char *first, ...)                                      \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        const int result = exec_list(exec, file, first, rest, ends_with_variables);                \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)

/* A spawn's actions cannot be read, and this one would close our libraries' descriptors. */
static atomic_bool spawns_close_all;

EXPORT int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int first)
{
    spawns_close_all = true;
    return NEXT(posix_spawn_file_actions_addclosefrom_np)(actions, first);
}

/* The C library itself waits for a child that fails to start. */
static int spawn_ended(const target *program, pid_t child, int error)
{
    if (child > 0)
        announce_child(child, program);
    else if (error)
        send_data_record(RECORD_NOT_SPAWNED, 0, NULL, 0, NULL);
    if (program) {
        preloads_close(&program->ours);
        release_name(program);
    }
    return error;
}

static int *first_given(int *wanted, int *fallback)
{
    return wanted ? wanted : fallback;
}

/* `result` is a pid or a pidfd, which `pid_of` turns into a pid. */
#define SPAWN(name, folder, pid_of)                                                                \
    EXPORT int name(int *result, const char *file, const posix_spawn_file_actions_t *actions,      \
                    const posix_spawnattr_t *attributes, char *const arguments[],                  \
                    char *const variables[])                                                       \
    {                                                                                              \
        if (!can_read(file, variables))                                                            \
            return spawn_ended(                                                                    \
                NULL, 0, NEXT(name)(result, file, actions, attributes, arguments, variables));     \
        target program;                                                                            \
        find_target(&program, folder, file, !actions || !spawns_close_all);                        \
        int own_result = 0;                                                                        \
        int *child = first_given(result, &own_result);                                             \
        const int error = NEXT(name)(child, file, actions, attributes, arguments,                  \
                                     CHILD_ENVIRONMENT(variables, program));                       \
        return spawn_ended(&program, error ? 0 : pid_of(*child), error);                           \
    }

SPAWN(posix_spawn, AT_FDCWD, (pid_t))
SPAWN(posix_spawnp, SEARCH_PATH, (pid_t))

/* Programs test for these, so they are exported only along with the C library's own. */
#if __GLIBC_PREREQ(2, 39)
#include <sys/pidfd.h>

INTERPOSE(pidfd_spawn)
INTERPOSE(pidfd_spawnp)

static pid_t pid_of_pidfd(int pidfd)
{
    critical_section saved;
    critical_section_enter(&saved);
    const pid_t pid = sandbox_allows(CALLS_FILES) ? pidfd_getpid(pidfd) : 0;
    critical_section_leave(&saved);
    return pid;
}

SPAWN(pidfd_spawn, AT_FDCWD, pid_of_pidfd)
SPAWN(pidfd_spawnp, SEARCH_PATH, pid_of_pidfd)
#endif
