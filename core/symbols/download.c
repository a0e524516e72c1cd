#include "symbols/download.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>
#include <yprof/support/memory.h>

/* The client library brings curl and TLS, which take longer to load than a short run takes, so it
 * is loaded only when a server is named. */
typedef int progress_fn(void *client, long done, long total);

typedef struct client_calls {
    void *(*begin)(void);
    void (*set_progress)(void *client, progress_fn *progress);
    int (*find)(void *client, const unsigned char *id, int size, char **path);
    void (*end)(void *client);
} client_calls;

/* One download runs at a time, so that a second thread finds the file in the cache. */
static struct {
    pthread_mutex_t lock;
    download_budget *budget;
    uint64_t charged_until;
} running = {PTHREAD_MUTEX_INITIALIZER};

static void charge(void)
{
    const uint64_t now = uv_hrtime();
    running.budget->left -= (int64_t)(now - running.charged_until);
    running.charged_until = now;
}

/* Called at least once a second. */
static int should_give_up(void *client, long done, long total)
{
    (void)client, (void)done, (void)total;
    charge();
    return running.budget->exceeded = running.budget->left < 0;
}

void build_id_text(const module_identity *identity, char text[BUILD_ID_TEXT])
{
    for (size_t i = 0; i < identity->build_id_size; i++)
        snprintf(text + 2 * i, 3, "%02x", identity->build_id[i]);
}

bool build_id_parse(const char *text, module_identity *identity)
{
    const size_t length = strlen(text);
    if (!length || length % 2 || length >= BUILD_ID_TEXT || text[strspn(text, "0123456789abcdef")])
        return false;
    identity->build_id_size = (uint32_t)(length / 2);
    for (size_t i = 0; i < length; i += 2)
        identity->build_id[i / 2] =
            (uint8_t)strtoul((char[]){text[i], text[i + 1], '\0'}, NULL, 16);
    return true;
}

/* libdebuginfod 0.188 treats a cancelled download as a file that no server has. It caches that miss
 * as an empty file, which would hide the file from every client for ten minutes. */
static void remove_cached_miss(const module_identity *identity)
{
    static const char *const caches[][2] = {{"DEBUGINFOD_CACHE_PATH", ""},
                                            {"HOME", "/.debuginfod_client_cache"},
                                            {"XDG_CACHE_HOME", "/debuginfod_client"},
                                            {"HOME", "/.cache/debuginfod_client"}};
    char id[BUILD_ID_TEXT];
    build_id_text(identity, id);
    for (size_t i = 0; i < YPROF_COUNT(caches); i++) {
        const char *root = getenv(caches[i][0]);
        char *path = root ? yprof_format("%s%s/%s/debuginfo", root, caches[i][1], id) : NULL;
        struct stat status;
        if (path && stat(path, &status) == 0 && status.st_size == 0)
            unlink(path);
        free(path);
    }
}

static char *download(const client_calls *calls, const module_identity *identity)
{
    void *client = calls->begin();
    if (!client)
        return NULL;
    calls->set_progress(client, should_give_up);
    char *path = NULL;
    running.charged_until = uv_hrtime();
    const int file = calls->find(client, identity->build_id, (int)identity->build_id_size, &path);
    charge();
    calls->end(client);
    if (file < 0 && running.budget->exceeded)
        remove_cached_miss(identity);
    if (file < 0)
        return NULL;
    close(file);
    return path;
}

char *download_debug_file(const module_identity *identity, download_budget *budget)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")])
        return NULL;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    const client_calls calls = {
        dlsym(library, "debuginfod_begin"), dlsym(library, "debuginfod_set_progressfn"),
        dlsym(library, "debuginfod_find_debuginfo"), dlsym(library, "debuginfod_end")};
    pthread_mutex_lock(&running.lock);
    running.budget = budget;
    char *path = download(&calls, identity);
    pthread_mutex_unlock(&running.lock);
    dlclose(library);
    return path;
}
