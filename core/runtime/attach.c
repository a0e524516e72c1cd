/* Starts the runtime in a process that is already running, on a thread that the host has borrowed.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "protocol/attach.h"
#include "runtime/exit_status.h"
#include "runtime/hooks/hooks.h"
#include "runtime/memory_locks.h"
#include "runtime/process_image.h"
#include "runtime/waiting.h"

/* The linker marks the ends of the section. */
extern interposer __start_interposers[] __attribute__((visibility("hidden")));
extern interposer __stop_interposers[] __attribute__((visibility("hidden")));

/* The C library's own calls go through a patched entry too, and each of these ends in execve or
 * wait4. */
static bool is_covered_by_another(const char *name)
{
    return strstr(name, "_spawn") || strcmp(name, "execvpe") == 0 || strcmp(name, "system") == 0 ||
           strcmp(name, "popen") == 0 || strcmp(name, "pclose") == 0;
}

/* A library that was opened late interposes nothing, so its functions become hooks. */
static void hook_interposed_functions(void)
{
    enum { MAX_HOOKS = 64 };
    static yprof_hook hooks[MAX_HOOKS];
    static yprof_hook_group group = {"the C library", hooks};
    static const yprof_hook_set set = {sizeof set, &group, 1};
    if (group.count || dlsym(RTLD_DEFAULT, "wait4") == (void *)wait4)
        return;
    for (const interposer *each = __start_interposers; each < __stop_interposers; each++)
        if (*each->next && !is_covered_by_another(each->name) && group.count < MAX_HOOKS)
            hooks[group.count++] = (yprof_hook){each->name, each->function, .only = each->next};
    hooks_add(&set);
}

/* By its path if that leads to the host's file, since debuggers can follow a path. */
static bool open_library(uint32_t number, const char *path)
{
    static const char slashes[ATTACH_MAX_LIBRARIES + 1] = {[0 ... ATTACH_MAX_LIBRARIES - 1] = '/'};
    static int opened_by_descriptor = 1; /* perhaps the runtime itself */
    const int file = image_request_library(number);
    struct stat sent;
    struct stat found;
    char name[sizeof ATTACH_DESCRIPTOR_NAME + sizeof slashes + sizeof "2147483647"];
    if (file >= 0 && (fstat(file, &sent) != 0 || stat(path, &found) != 0 ||
                      sent.st_dev != found.st_dev || sent.st_ino != found.st_ino)) {
        snprintf(name, sizeof name, ATTACH_DESCRIPTOR_NAME, ++opened_by_descriptor, slashes, file);
        path = name;
    }
    const bool opened = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (file >= 0)
        close(file);
    return opened;
}

static bool open_libraries(uint64_t missing, attach_result *result)
{
    const char *list = image_setting("", SETTING_PRELOAD) ?: "";
    for (uint32_t number = 1; *list; number++) {
        const size_t length = strcspn(list, ":");
        char path[length + 1];
        *(char *)mempcpy(path, list, length) = '\0';
        if (number > 1 && missing >> number & 1 && !open_library(number, path)) {
            snprintf(result->cause, sizeof result->cause, "%s", dlerror());
            return false;
        }
        list += length + (list[length] == ':');
    }
    return true;
}

static atomic_uint delaying_forks;

/* Not for ever, since the thread may hold a lock that dlopen needs. */
static void delay_fork(void)
{
    enum { MAX_WAIT = 1000000000, STEP = 100000 };
    for (uint64_t waited = 0; delaying_forks && waited < MAX_WAIT;)
        waited += wait_for_change(&delaying_forks, true, STEP);
}

static void stop_delaying_forks(void)
{
    delaying_forks = false;
}

/* The child of a fork during dlopen has a loader that is half way through its work. */
static bool open_libraries_between_forks(uint64_t missing, attach_result *result)
{
    static bool registered;
    delaying_forks = missing != 0;
    if (!registered) /* it waits for a fork that is under way */
        registered = pthread_atfork(delay_fork, NULL, stop_delaying_forks) == 0;
    const bool opened = open_libraries(missing, result);
    stop_delaying_forks();
    return opened;
}

/* Volatile, since dlsym is declared never to call back. */
static __thread void (*volatile locked_work)(void) __attribute__((tls_model("initial-exec")));

__attribute__((used)) static void (*run_locked_work(void))(void)
{
    void (*const work)(void) = locked_work;
    locked_work = NULL;
    if (work)
        work();
    return abort; /* nothing calls it */
}

EXPORT void yprof_locked_work(void) __attribute__((ifunc("run_locked_work")));

/* No module comes or goes meanwhile: dlsym holds the loader's lock while it resolves an indirect
 * function. A child that another thread forks gets that lock released, unlike dl_iterate_phdr's. */
static bool with_loader_locked(void (*work)(void), attach_result *result)
{
    locked_work = work;
    if (dlsym(RTLD_DEFAULT, "yprof_locked_work") && !locked_work)
        return true;
    snprintf(result->cause, sizeof result->cause,
             "its dlsym does not reach the profiler; start it under yprof");
    return false;
}

static void ask_for_plans(void)
{
    hooks_prepare(true);
}

static void build_stubs(void)
{
    hooks_prepare(false);
}

static bool attach(const char *name, uint64_t missing, attach_result *result)
{
    if (image_has_host() && image_current()) {
        snprintf(result->cause, sizeof result->cause,
                 "it is already being recorded by yprof (pid %ld); stop that first",
                 strtol(session_name, NULL, 10));
        return false;
    }
    if (!image_attach(name)) {
        snprintf(result->cause, sizeof result->cause,
                 "it cannot reach the profiler's socket; has it used up its descriptors?");
        return false;
    }
    unlock_own_memory();
    if (!open_libraries_between_forks(missing, result))
        return false;
    unlock_own_memory();
    follow_fork_and_exit();
    hook_interposed_functions();
    return with_loader_locked(ask_for_plans, result);
}

static void begin_borrowed_work(void)
{
    yprof_own_depth++;
    thread_is_borrowed = true;
}

static void end_borrowed_work(void)
{
    thread_is_borrowed = false;
    yprof_own_depth--;
}

EXPORT void yprof_attach(const char *name, attach_result *result, uint64_t missing)
{
    /* Two hosts may each have borrowed a thread. This holds a pid, so that a fork is not busy. */
    static _Atomic pid_t busy;
    if (atomic_exchange(&busy, getpid()) == getpid()) {
        snprintf(result->cause, sizeof result->cause,
                 "another yprof is attaching to it; try again");
        return;
    }
    begin_borrowed_work();
    if (attach(name, missing, result))
        result->kept_bytes = 0;
    end_borrowed_work();
    busy = 0;
}

EXPORT void yprof_build_hooks(const char *name, attach_result *result)
{
    begin_borrowed_work();
    if (image_current() && strcmp(name, session_name) == 0) {
        if (with_loader_locked(build_stubs, result))
            result->kept_bytes = 0;
    } else {
        snprintf(result->cause, sizeof result->cause, "it has left the session; try again");
    }
    end_borrowed_work();
}
