/* Follows the program into the programs that it starts, whatever environment it gives them, and
 * tells the host to expect them, so that one which never joins does not go unnoticed. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/env_vars.h"
#include "runtime/exit_status.h"
#include "runtime/incompatible.h"
#include "runtime/preloads.h"
#include "runtime/ring_writer.h"

INTERPOSE(execve)
INTERPOSE(execvpe)
INTERPOSE(execveat)
INTERPOSE(fexecve)
INTERPOSE(posix_spawn)
INTERPOSE(posix_spawnp)
INTERPOSE(posix_spawn_file_actions_addclosefrom_np)

/* A program that is about to start. */
typedef struct target {
    char path[MAX_PATH_TEXT]; /* absolute, or as it was given if it is not found */
    preloads ours;
} target;

static void append(target *self, const char *text, size_t length)
{
    const size_t used = strlen(self->path);
    if (used + length < sizeof self->path)
        *(char *)mempcpy(self->path + used, text, length) = '\0';
}

static void set_path(target *self, const char *folder, size_t folder_length, const char *file)
{
    const bool absolute = *(folder_length ? folder : file) == '/';
    if (absolute || syscall(SYS_getcwd, self->path, sizeof self->path) < 0)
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

static void find_target(target *self, const char *file, bool search, bool inherits_descriptors)
{
    const int error = errno;
    image_current();
    if (search && !strchr(file, '/'))
        search_path(self, file);
    else
        set_path(self, "", 0, file);
    self->ours = (preloads){0};
    if (!is_incompatible_program(self->path))
        preloads_open(&self->ours, inherits_descriptors);
    errno = error;
}

static void find_target_at(target *self, int folder, const char *file)
{
    char link[32];
    char path[MAX_PATH_TEXT];
    snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    const ssize_t length = *file == '/' ? -1 : readlink(link, path, sizeof path - 1);
    if (length > 0)
        snprintf(path + length, sizeof path - (size_t)length, "%s%s", *file ? "/" : "", file);
    find_target(self, length > 0 ? path : file, false, true);
}

static void announce_child(pid_t pid, const target *program)
{
    send_data_record(RECORD_SPAWNED, (uint64_t)pid, program->path, strlen(program->path), NULL);
}

static void announce_exec(const target *program)
{
    process_image *image = image_owned();
    if (image) {
        memcpy(image->shared->next_program, program->path, strlen(program->path) + 1);
        set_exit_reason(image, REASON_EXEC);
    } else {
        announce_child(getpid(), program);
    }
}

static int exec_failed(const target *program)
{
    preloads_close(&program->ours);
    process_image *image = image_owned();
    if (image)
        set_exit_reason(image, REASON_NONE);
    else
        send_data_record(RECORD_NOT_SPAWNED, (uint64_t)getpid(), NULL, 0, NULL);
    return -1;
}

/* On the caller's stack. */
#define CHILD_ENVIRONMENT(variables, program)                                                      \
    env_for_child(variables, (program).ours.list,                                                  \
                  alloca(env_child_capacity(variables, (program).ours.list) * sizeof(char *)))

EXPORT int execve(const char *path, char *const arguments[], char *const variables[])
{
    target program;
    find_target(&program, path, false, true);
    announce_exec(&program);
    NEXT(execve)(path, arguments, CHILD_ENVIRONMENT(variables, program));
    return exec_failed(&program);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const variables[])
{
    target program;
    find_target(&program, file, true, true);
    announce_exec(&program);
    NEXT(execvpe)(file, arguments, CHILD_ENVIRONMENT(variables, program));
    return exec_failed(&program);
}

EXPORT int execveat(int folder, const char *path, char *const arguments[], char *const variables[],
                    int flags)
{
    target program;
    find_target_at(&program, folder, path);
    announce_exec(&program);
    NEXT(execveat)(folder, path, arguments, CHILD_ENVIRONMENT(variables, program), flags);
    return exec_failed(&program);
}

EXPORT int fexecve(int file, char *const arguments[], char *const variables[])
{
    target program;
    find_target_at(&program, file, "");
    announce_exec(&program);
    NEXT(fexecve)(file, arguments, CHILD_ENVIRONMENT(variables, program));
    return exec_failed(&program);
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

#define SPAWN(name, search)                                                                        \
    EXPORT int name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,       \
                    const posix_spawnattr_t *attributes, char *const arguments[],                  \
                    char *const variables[])                                                       \
    {                                                                                              \
        target program;                                                                            \
        find_target(&program, file, search, !actions || !spawns_close_all);                        \
        pid_t own_pid = 0;                                                                         \
        pid_t *child = pid ? pid : &own_pid;                                                       \
        const int error = NEXT(name)(child, file, actions, attributes, arguments,                  \
                                     CHILD_ENVIRONMENT(variables, program));                       \
        preloads_close(&program.ours);                                                             \
        if (!error)                                                                                \
            announce_child(*child, &program);                                                      \
        return error;                                                                              \
    }

SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)
