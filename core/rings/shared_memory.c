#include "rings/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <yprof/support/memory.h>

#include "base/parallel.h"
#include "protocol/futex.h"
#include "protocol/handshake.h"

enum { MAX_RINGS = 1 << 10 };

static void *map_new_file(size_t file_size, size_t mapped, int seals, int *file, yprof_error *error)
{
    *file = memfd_create(SHARED_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *memory = *file >= 0 && ftruncate(*file, (off_t)file_size) == 0
                       ? mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, *file, 0)
                       : MAP_FAILED;
    seals |= F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    if (memory != MAP_FAILED && fcntl(*file, F_ADD_SEALS, seals) == 0)
        return memory;
    yprof_fail(error, "cannot make shared memory: %s", strerror(errno));
    if (memory != MAP_FAILED)
        munmap(memory, mapped);
    if (*file >= 0)
        close(*file);
    return NULL;
}

static size_t image_file_size(uint32_t first_ring_words, size_t rings)
{
    return SHARED_UNIT + ring_stride(first_ring_words) + (rings - 1) * ring_stride(RING_WORDS);
}

bool image_memory_new(const shared_session *session, image_memory *memory, int *file,
                      yprof_error *error)
{
    const size_t size = image_file_size(session->first_ring_words, session->max_rings);
    memory->image = map_new_file(size, IMAGE_MAPPING, 0, file, error);
    if (!memory->image)
        return false;
    memory->image->version = PROTOCOL_VERSION;
    memory->first_ring = mmap(NULL, ring_stride(session->first_ring_words), PROT_READ | PROT_WRITE,
                              MAP_SHARED, *file, (off_t)first_ring_offset(session));
    if (memory->first_ring != MAP_FAILED)
        return true;
    yprof_fail(error, "cannot map shared memory: %s", strerror(errno));
    munmap(memory->image, IMAGE_MAPPING);
    close(*file);
    return false;
}

/* The files are sparse, but the limit on file sizes holds for them too. */
static bool plan_rings(shared_session *session, yprof_error *error)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    const size_t min_size = image_file_size(RING_WORDS, 1);
    if (limit.rlim_cur < min_size)
        return yprof_fail(error, "the limit on file sizes (ulimit -f) must be at least %zu KiB",
                          min_size / 1024);
    const bool all_fit = limit.rlim_cur >= image_file_size(LARGE_RING_WORDS, MAX_RINGS);
    session->first_ring_words = all_fit ? LARGE_RING_WORDS : RING_WORDS;
    session->max_rings =
        YPROF_MIN(1 + (limit.rlim_cur - min_size) / ring_stride(RING_WORDS), MAX_RINGS);
    return true;
}

/* The kernel keeps time with the counter only if all processors agree on it. */
static bool counter_trusted(void)
{
    char source[16] = "";
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    const bool trusted = file && fgets(source, sizeof source, file) && strcmp(source, "tsc\n") == 0;
    if (file)
        fclose(file);
    return trusted;
}

static void *forward_wakeups(void *context)
{
    session_memory *self = context;
    while (!self->shared->wakeup) {
        futex_wait(&self->shared->wakeup, 0, NULL);
        uv_async_send(self->wake);
    }
    return NULL;
}

static bool start_wakeup_thread(session_memory *self, yprof_error *error)
{
    const int failure = start_thread_without_signals(&self->wakeup_thread, forward_wakeups, self);
    return !failure || yprof_fail(error, "cannot start a thread: %s", strerror(failure));
}

static void unmap(session_memory *self)
{
    munmap(self->shared, self->size);
    close(self->file);
    self->shared = NULL;
}

bool session_memory_open(session_memory *self, const char *settings, size_t size, uv_async_t *wake,
                         yprof_error *error)
{
    shared_session plan = {.counter_trusted = counter_trusted(), .root = root_at("/")};
    if (!plan_rings(&plan, error))
        return false;
    self->wake = wake;
    self->size = sizeof plan + size + 1;
    self->shared = map_new_file(self->size, self->size, F_SEAL_FUTURE_WRITE, &self->file, error);
    if (!self->shared)
        return false;
    *self->shared = plan;
    memcpy(self->shared->settings, settings, size);
    if (!start_wakeup_thread(self, error)) {
        unmap(self);
        return false;
    }
    lock_new_robust_mutex(&self->shared->recording, PTHREAD_PROCESS_SHARED);
    return true;
}

void session_memory_close(session_memory *self)
{
    if (!self->shared)
        return;
    pthread_mutex_unlock(&self->shared->recording);
    self->shared->wakeup = 1;
    futex_wake(&self->shared->wakeup);
    pthread_join(self->wakeup_thread, NULL);
    unmap(self);
}
