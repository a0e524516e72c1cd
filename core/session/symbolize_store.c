#include "session/symbolize_store.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yprof/support/text.h>

#include "plugins/open_store.h"
#include "symbols/symbolize.h"
#include "trace/write/amend.h"

/* A store's writer locks the file. */
static bool is_being_written(const char *path)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct flock lock = {F_RDLCK};
    const bool locked = fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (file >= 0)
        close(file);
    return locked;
}

static bool take_place(const char *copy, const char *path, yprof_error *error)
{
    struct stat old;
    const int file = open(copy, O_RDONLY | O_CLOEXEC);
    /* Only root can keep another user's file theirs. */
    const bool done = file >= 0 && stat(path, &old) == 0 &&
                      (geteuid() != 0 || fchown(file, old.st_uid, old.st_gid) == 0) &&
                      fchmod(file, old.st_mode & ACCESSPERMS) == 0 && fsync(file) == 0 &&
                      rename(copy, path) == 0;
    if (!done)
        yprof_fail(error, "cannot replace it: %m");
    if (file >= 0)
        close(file);
    return done;
}

static bool replace_store(const symbolize_request *request, store old, const trace *named,
                          yprof_error *error)
{
    char *path = realpath(request->path, NULL);
    if (!path)
        return yprof_fail(error, "%m");
    char *copy = yprof_format("%.*s.yprof-named-%d", (int)(basename(path) - path), path, getpid());
    /* So that no half-written copy is left. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    instance *fresh = store_instance(request->store_plugin, copy, error);
    bool done = fresh && INSTANCE_CALL(fresh, fresh->plugin.store.create, error) &&
                amend_names(old, store_of(fresh), named->names, named->stored_strings, error);
    instance_free(fresh);
    done = done && take_place(copy, path, error);
    if (!done)
        unlink(copy);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(copy);
    free(path);
    return done;
}

static void print_module(yprof_names *names, const module_outcome *module, size_t count)
{
    yprof_buffer path = {0};
    yprof_append_plain(&path, names_text(names, module->path), "");
    printf("  %7zu  %s", count, yprof_buffer_text(&path));
    YPROF_RELEASE(&path);
}

static int most_unnamed_first(const void *left, const void *right)
{
    const module_outcome *a = left;
    const module_outcome *b = right;
    return a->unnamed != b->unnamed ? (a->unnamed < b->unnamed) - (a->unnamed > b->unnamed)
                                    : (a->path > b->path) - (a->path < b->path);
}

static void print_outcome(yprof_names *names, module_outcomes *modules)
{
    if (modules->count)
        qsort(modules->items, modules->count, sizeof *modules->items, most_unnamed_first);
    size_t improved = 0;
    YPROF_EACH (module, modules) {
        if (!module->improved)
            continue;
        if (!improved++)
            puts("Addresses that gained a name or a line:");
        print_module(names, module, module->improved);
        putchar('\n');
    }
    if (!improved)
        puts("No address gained a name or a line.");
    size_t lacking = 0;
    YPROF_EACH (module, modules) {
        if (!module->unnamed)
            continue;
        if (!lacking++)
            puts("Still without names; give their debug files with --debug-dir, --sysroot or "
                 "DEBUGINFOD_URLS:");
        print_module(names, module, module->unnamed);
        printf(module->build_id ? " (build id %s)\n" : " (no build id, so no file can match)\n",
               names_text(names, module->build_id));
    }
}

static bool name_trace(const symbolize_request *request, store source, debug_places *places,
                       yprof_error *error)
{
    trace *opened = trace_open(source, error_clear(error));
    if (!opened)
        return false;
    bool done = false;
    if (!opened->has_build_ids) {
        yprof_fail(error,
                   "%s has no build ids to find files by: it was imported, or recorded by "
                   "an older yprof",
                   request->path);
    } else {
        module_outcomes modules = symbolize(opened->names, places, request->system_debug_info);
        done = (!opened->names->described.count && !opened->lacks_names) ||
               replace_store(request, source, opened, error) ||
               yprof_blame(error, "%s is unchanged", request->path);
        if (done)
            print_outcome(opened->names, &modules);
        YPROF_RELEASE(&modules);
    }
    trace_close(opened);
    return done;
}

bool symbolize_store(const symbolize_request *request, yprof_error *error)
{
    if (is_being_written(request->path))
        return yprof_fail(error, "%s is still being recorded; name it once that has ended",
                          request->path);
    struct stat root;
    if (request->root && (stat(request->root, &root) != 0 || !S_ISDIR(root.st_mode)))
        return yprof_fail(error, "--sysroot: %s is not a folder", request->root);
    debug_places places = {request->root, .downloads.left = INT64_MAX, .downloads_symbols = true};
    bool done = true;
    YPROF_EACH (folder, request->debug_folders)
        done = done && (debug_folders_add(&places.folders, *folder, error) ||
                        yprof_blame(error, "--debug-dir"));
    instance *source = done ? store_instance(request->store_plugin, request->path, error) : NULL;
    done = source && name_trace(request, store_of(source), &places, error);
    instance_free(source);
    debug_folders_release(&places.folders);
    return done;
}
