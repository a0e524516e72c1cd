#include "program/attach/attach.h"

#ifdef __x86_64__

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "program/attach/borrow.h"
#include "program/attach/safe_point.h"
#include "program/procfs.h"
#include "protocol/attach.h"
#include "protocol/ticks.h"

/* In nanoseconds. */
#define SEARCH_TIME 250000000ULL   /* the modules are read again after it, in case of an exec */
#define CHILDLESS_TIME 20000000ULL /* at first, no thread that gets SIGCHLD is tried */
#define TOTAL_SEARCH_TIME 5000000000ULL
#define LOAD_TIME 30000000000ULL

static bool open_to_all(const char *path)
{
    char *part = yprof_copy(path);
    struct stat status;
    bool open = stat(part, &status) == 0 && status.st_mode & S_IROTH;
    for (char *slash; open && (slash = strrchr(part, '/')) != part;) {
        *slash = '\0';
        open = stat(part, &status) == 0 && status.st_mode & S_IXOTH;
    }
    free(part);
    return open;
}

/* Whether the process finds the host's file under the same path. dlopen expands a dollar. */
static bool can_open(const target *process, const char *path)
{
    char *theirs = yprof_format("/proc/%d/root/%s", process->living, path);
    struct stat seen;
    struct stat meant;
    const bool same = stat(theirs, &seen) == 0 && stat(path, &meant) == 0 &&
                      seen.st_dev == meant.st_dev && seen.st_ino == meant.st_ino;
    free(theirs);
    return same && !strchr(path, '$') &&
           (procfs_status(process->living, "Uid", 3) == geteuid() || open_to_all(path));
}

static bool add_file(call_list *calls, const char *path, slot *bytes, size_t *size)
{
    FILE *file = fopen(path, "re");
    struct stat status;
    if (!file || fstat(fileno(file), &status) != 0) {
        if (file)
            fclose(file);
        return false;
    }
    char *content = YPROF_NEW(char, (size_t)status.st_size);
    *size = fread(content, 1, (size_t)status.st_size, file);
    *bytes = calls_bytes(calls, content, *size);
    free(content);
    fclose(file);
    return true;
}

#define NUMBER(value) calls_number(calls, (uint64_t)(value))

static void add_dlopen(call_list *calls, const target *process, slot path)
{
    CALL(calls, NUMBER(process->libc.dlopen), path, NUMBER(RTLD_NOW | RTLD_GLOBAL));
    const slot cause = CALL(calls, NUMBER(process->libc.dlerror), NUMBER(0));
    CALL(calls, NUMBER(process->libc.snprintf), calls_result(calls, offsetof(attach_result, cause)),
         NUMBER(sizeof((attach_result *)NULL)->cause), calls_text(calls, "%s"), cause);
}

/* For a process that cannot reach the file: it gets a copy in memory. */
static bool add_dlopen_of_copy(call_list *calls, const target *process, const char *path,
                               yprof_error *error)
{
    slot bytes;
    size_t size = 0;
    if (!add_file(calls, path, &bytes, &size))
        return yprof_fail(error, "cannot read %s: %s", path, strerror(errno));
    struct rlimit limit;
    if (prlimit(process->pid, RLIMIT_FSIZE, NULL, &limit) == 0 && limit.rlim_cur < size)
        return yprof_fail(error,
                          "it cannot read %s, and its limit on file sizes is too low for a copy; "
                          "install yprof where it can read it",
                          path);
    const slot system_call = NUMBER(process->libc.syscall);
    const slot file = CALL(calls, system_call, NUMBER(SYS_memfd_create),
                           calls_text(calls, basename(path)), NUMBER(MFD_CLOEXEC));
    CALL(calls, system_call, NUMBER(SYS_write), file, bytes, NUMBER(size));
    const char buffer[64] = "";
    const slot name = calls_bytes(calls, buffer, sizeof buffer);
    CALL(calls, NUMBER(process->libc.snprintf), name, NUMBER(sizeof buffer),
         calls_text(calls, ATTACH_DESCRIPTOR_NAME), NUMBER(1), calls_text(calls, "/"), file);
    add_dlopen(calls, process, name);
    CALL(calls, system_call, NUMBER(SYS_close), file);
    return true;
}

/* Sets a bit for each library, from 1, that the process has yet to open. */
static bool find_missing(const target *process, const environment *env, uint64_t *missing,
                         yprof_error *error)
{
    if (env->libraries.count > ATTACH_MAX_LIBRARIES)
        return yprof_fail(error, "the sources have over %d libraries", ATTACH_MAX_LIBRARIES);
    for (size_t i = 0; i < env->libraries.count; i++) {
        const library_state state = target_library(process, env->libraries.items[i]);
        if (state == LIBRARY_DIFFERS)
            return yprof_fail(error,
                              "it holds %s from another build of yprof, which cannot be unloaded; "
                              "attach with that build, or restart the process",
                              basename(env->libraries.items[i]));
        *missing |= (uint64_t)(state == LIBRARY_MISSING) << (i + 1);
    }
    return true;
}

static bool plan_calls(call_list *calls, const target *process, const attach_setup *setup,
                       const char *function, yprof_error *error)
{
    uint64_t missing = 0;
    if (!find_missing(process, setup->environment, &missing, error))
        return false;
    if (missing && strcmp(function, BUILD_FUNCTION) == 0)
        return yprof_fail(error, "it began to run another program; try again");
    const slot set_cancellation = NUMBER(process->libc.setcancelstate);
    const slot cancellation = NUMBER(0);
    CALL(calls, set_cancellation, NUMBER(PTHREAD_CANCEL_DISABLE),
         calls_address(calls, cancellation));
    char *runtime = realpath(setup->environment->libraries.items[0], NULL);
    bool planned = runtime || yprof_fail(error, "cannot find the runtime: %s", strerror(errno));
    if (planned && missing & 1 << 1) {
        if (can_open(process, runtime))
            add_dlopen(calls, process, calls_text(calls, runtime));
        else
            planned = add_dlopen_of_copy(calls, process, runtime, error);
    }
    free(runtime);
    /* RTLD_DEFAULT means the caller's scope, and the caller may lie in the loader, which has none.
     */
    const slot scope = CALL(calls, NUMBER(process->libc.dlopen), NUMBER(0), NUMBER(RTLD_LAZY));
    const slot attach =
        CALL(calls, NUMBER(process->libc.dlsym), scope, calls_text(calls, function));
    CALL(calls, NUMBER(process->libc.dlerror), NUMBER(0)); /* or the program would find ours */
    CALL(calls, attach, calls_text(calls, setup->session), calls_result(calls, 0), NUMBER(missing));
    CALL(calls, set_cancellation, cancellation, NUMBER(0));
    return planned;
}

typedef struct thread_search {
    const target *process;
    const call_list *calls;
    size_t rounds, passed_over;
    uint64_t result; /* the address of the attach_result, once a thread has been found */
    bool hopeless;
} thread_search;

/* False if the search cannot go on in this tracer. */
static bool try_thread(thread_search *search, pid_t tid, yprof_error *error)
{
    stopped_thread thread;
    if (!thread_stop(&thread, search->process->pid, tid)) {
        search->hopeless = errno == EPERM;
        search->passed_over++;
        return errno == ESRCH ||
               yprof_fail(error,
                          search->hopeless
                              ? "it cannot be traced; is a debugger attached to a thread?"
                              : "its threads do not stop; is it frozen, or stuck on a disk?");
    }
    const bool suitable = at_safe_point(search->process, &thread);
    const bool safe = suitable && !loader_is_held(search->process, search->rounds > 1);
    if (safe)
        search->result = borrow_thread(search->process, &thread, search->calls);
    search->passed_over += !suitable || (safe && !search->result);
    thread_resume(&thread);
    return !safe || search->result ||
           yprof_fail(error, "its code cannot be written, or it can map no more memory");
}

static bool search_threads(void *context, yprof_error *error)
{
    thread_search *search = context;
    search->rounds++;
    ranked_threads threads = threads_quietest_first(search->process->pid);
    size_t childless = 0;
    YPROF_EACH (each, &threads)
        childless += each->rank != RANK_PARENT;
    bool possible = threads.count || yprof_fail(error, "it has ended");
    const uint64_t start = monotonic_now();
    for (uint64_t spent = 0; possible && !search->result && spent < SEARCH_TIME;
         spent = monotonic_now() - start) {
        const size_t choices = childless && spent < CHILDLESS_TIME ? childless : threads.count;
        if (threads.count == 1 || !loader_is_held(search->process, search->rounds > 1))
            possible = try_thread(search, threads.items[search->passed_over % choices].tid, error);
        if (!search->result)
            usleep(20);
    }
    YPROF_RELEASE(&threads);
    return search->result ||
           (possible && yprof_fail(error, "its threads stay inside the allocator, the loader or a "
                                          "signal handler; try again, or start it under yprof"));
}

/* The loader's own words name no remedy, and would be taken for yprof's own shortage. */
static bool fail_to_load(attach_result *result, yprof_error *error)
{
    result->cause[sizeof result->cause - 1] = '\0';
    if (strstr(result->cause, strerror(EMFILE)))
        return yprof_fail(error, "it has used up its descriptors; raise its limit with prlimit");
    if (strstr(result->cause, "/proc/self/fd/") && strstr(result->cause, strerror(ENOENT)))
        return yprof_fail(error, "it cannot read yprof's libraries, and gets no copy without /proc "
                                 "and a free descriptor; mount /proc in its root, or install yprof "
                                 "where it can read it");
    return yprof_fail(error, "%s", result->cause);
}

static bool await_result(const attach_setup *setup, const target *process, uint64_t address,
                         yprof_error *error)
{
    attach_result result;
    for (const uint64_t end = monotonic_now() + LOAD_TIME; monotonic_now() < end;) {
        setup->serve.run(setup->serve.context);
        if (!target_read(process, address, &result, sizeof result))
            return true;
        if (result.state == address && result.kept_bytes)
            return fail_to_load(&result, error);
        if (result.state != ATTACH_RUNNING)
            return true; /* the page may already hold something else */
    }
    return yprof_fail(error, "its thread has not finished loading the profiler; is it stopped?");
}

static bool call_runtime(const attach_setup *setup, const char *function, yprof_error *error)
{
    thread_search search = {0};
    bool loaded = false;
    const uint64_t end = monotonic_now() + TOTAL_SEARCH_TIME;
    while (!search.result && !search.hopeless) {
        target process;
        call_list calls = {0};
        search.process = &process;
        search.calls = &calls;
        if (!target_open(&process, setup->pid, borrow_code_size(), error)) {
            /* Only a process that is just starting may yet load its C library. */
            search.hopeless = !process.lacks_libc;
            usleep(10000);
        } else if (!plan_calls(&calls, &process, setup, function, error)) {
            search.hopeless = true;
        } else if (run_in_tracer(search_threads, &search, sizeof search, &setup->serve, error)) {
            loaded = await_result(setup, &process, search.result, error);
        }
        calls_release(&calls);
        target_close(&process);
        search.hopeless |= monotonic_now() > end;
    }
    return loaded;
}

bool attach_load(const attach_setup *setup, yprof_error *error)
{
    if (!call_runtime(setup, ATTACH_FUNCTION, error))
        return false;
    setup->serve.run(setup->serve.context);
    return call_runtime(setup, BUILD_FUNCTION, error);
}

#endif
