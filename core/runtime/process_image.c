#include "runtime/process_image.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "protocol/attach.h"
#include "runtime/allocator_memory.h"
#include "runtime/env_vars.h"
#include "runtime/exit_snapshot.h"
#include "runtime/hooks/stubs.h"
#include "runtime/own_memory.h"
#include "runtime/writer_pool.h"

const shared_session *session;
char session_name[MAX_SESSION_NAME];

/* These outlast a fork. */
static _Atomic(process_image *) current_image;
static shared_image *last_shared; /* in a new child, its parent's */
static pid_t last_pid;            /* as the host sees it */
static shared_heap heaps[MAX_IMAGE_HEAPS];
static uint32_t heap_count;
static atomic_bool gave_up;
static __thread uint64_t fork_under_way __attribute__((tls_model("initial-exec")));
static hook_state hooks;
uint32_t attachments;
__thread bool thread_is_borrowed __attribute__((tls_model("initial-exec")));

void critical_section_enter(critical_section *saved)
{
    saved->error = errno;
    saved->counted_in = current_image;
    if (saved->counted_in)
        saved->counted_in->critical_sections++;
    saved->masked = !thread_is_borrowed && sandbox_allows(CALLS_SIGNAL_MASK);
    if (saved->masked) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &saved->signals);
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved->cancellation);
    yprof_own_depth++;
}

void critical_section_leave(const critical_section *saved)
{
    yprof_own_depth--;
    pthread_setcancelstate(saved->cancellation, NULL);
    if (saved->masked)
        pthread_sigmask(SIG_SETMASK, &saved->signals, NULL);
    if (saved->counted_in)
        saved->counted_in->critical_sections--;
    errno = saved->error;
}

void image_wait_for_critical_sections(process_image *image)
{
    enum { MAX_WAIT = 1000000000, STEP = 100000 };
    uint64_t waited = 0;
    for (uint32_t count; (count = image->critical_sections) && waited < MAX_WAIT;)
        waited += wait_for_change(&image->critical_sections, count, STEP);
}

void image_lock(process_image *image, critical_section *saved)
{
    critical_section_enter(saved);
    if (sandbox_allows(CALLS_FUTEX))
        pthread_mutex_lock(&image->lock);
    else
        while (pthread_mutex_trylock(&image->lock) != 0) {
        }
}

void image_unlock(process_image *image, const critical_section *saved)
{
    pthread_mutex_unlock(&image->lock);
    critical_section_leave(saved);
}

void keep_from_children(void *memory, size_t size)
{
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_DONTDUMP);
}

/* Anyone may take an abstract name once its owner is gone. The pid reads 0 from another namespace.
 */
static bool is_our_host(int host)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(host, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.pid == 0 || peer.pid == strtol(session_name, NULL, 10));
}

static bool receive_reply(int host, const handshake_request *request, handshake_reply *reply)
{
    const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(host, &reply->message, MSG_CMSG_CLOEXEC));
    if (received >= 0 || errno != EAGAIN)
        return received > 0;
    /* After this, the host's reply has either arrived, or fails and finds the reason. */
    send(host, request, sizeof *request, MSG_NOSIGNAL);
    shutdown(host, SHUT_RD);
    if (recvmsg(host, &reply->message, MSG_CMSG_CLOEXEC) > 0)
        return true;
    errno = EAGAIN;
    return false;
}

/* Those of `files` that the host does not send stay as they are. */
static void request_files(uint32_t library, int files[FILE_COUNT])
{
    if (gave_up || !sandbox_allows(CALLS_JOIN))
        return;
    const int host = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (host < 0)
        return;
    const struct timeval timeout = {.tv_sec = HOST_TIMEOUT};
    setsockopt(host, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(host, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    struct sockaddr_un address;
    const socklen_t length = session_address(&address, session_name);
    const handshake_request request = {PROTOCOL_VERSION, getpid(), last_pid, library,
                                       fork_under_way};
    handshake_reply reply;
    handshake_reply_init(&reply);
    errno = 0;
    const bool replied =
        TEMP_FAILURE_RETRY(connect(host, (struct sockaddr *)&address, length)) == 0 &&
        is_our_host(host) && send(host, &request, sizeof request, MSG_NOSIGNAL) > 0 &&
        receive_reply(host, &request, &reply);
    if (!replied && errno == EAGAIN) {
        gave_up = true;
        if (last_shared) /* in a fork, this also tells its parent */
            last_shared->gave_up = true;
    }
    const struct cmsghdr *rights = replied ? CMSG_FIRSTHDR(&reply.message) : NULL;
    if (rights)
        memcpy(files, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    close(host);
}

int image_request_library(uint32_t library)
{
    int files[FILE_COUNT] = {-1, -1};
    request_files(library, files);
    return files[0];
}

bool image_reaches_host(void)
{
    critical_section saved;
    critical_section_enter(&saved);
    const int file = image_request_library(1);
    if (file >= 0)
        close(file);
    critical_section_leave(&saved);
    return file >= 0;
}

static shared_image *map_files(process_image *image, const int files[FILE_COUNT])
{
    struct stat status;
    if ((!session || hooks.stage == HOOKS_PENDING) && fstat(files[FILE_SESSION], &status) == 0) {
        image->session_size = (size_t)status.st_size;
        image->session = memory_map(status.st_size, PROT_READ, MAP_SHARED, files[FILE_SESSION], 0);
        if (!image->session)
            return NULL;
        session = image->session;
    }
    const int access = PROT_READ | PROT_WRITE;
    shared_image *shared =
        session ? memory_map(IMAGE_MAPPING, access, MAP_SHARED, files[FILE_IMAGE], 0) : NULL;
    if (!shared)
        return NULL;
    image->first_ring = memory_map(ring_stride(RING_WORDS), access, MAP_SHARED, files[FILE_IMAGE],
                                   first_ring_offset(session));
    if (image->first_ring)
        keep_from_children(image->first_ring, ring_stride(RING_WORDS));
    return shared;
}

static shared_image *handshake(process_image *image)
{
    if (!*session_name) {
        const char *name = env_at_start(SESSION_VARIABLE);
        if (!name || !*name || strlen(name) >= sizeof session_name)
            return NULL;
        memcpy(session_name, name, strlen(name) + 1);
    }
    int files[FILE_COUNT] = {-1, -1};
    request_files(0, files);
    shared_image *shared = files[FILE_IMAGE] >= 0 ? map_files(image, files) : NULL;
    for (int i = 0; i < FILE_COUNT; i++)
        if (files[i] >= 0)
            close(files[i]);
    if (gave_up && !session)
        env_remove_session();
    return shared;
}

static unwind_mode chosen_unwinder(void)
{
    const char *name = image_setting("", SETTING_UNWINDER);
    if (name && strcmp(name, "slow") == 0)
        return UNWIND_SLOW;
    return name && strcmp(name, "check") == 0 ? UNWIND_CHECK : UNWIND_FAST;
}

static void send_code_note(const void *note, size_t size, bool wait)
{
    ring_writer *self = this_thread.writers[this_thread.depth - 1];
    if (writer_put_data(self, RECORD_CODE, 0, note, size, NULL) && wait)
        writer_wait_for_host(self);
}

static void join(process_image *image)
{
    image->shared = handshake(image);
    if (!image->shared) {
        if (last_shared)
            last_shared->lost_children++;
        return;
    }
    if (last_shared)
        munmap(last_shared, IMAGE_MAPPING);
    image->pid = getpid();
    forbidden_calls |= session->forbidden_calls;
    hooks.address = image->shared->hook_state = (uintptr_t)&hooks;
    hooks.stubs = (uintptr_t)&stub_areas;
    image->shared->allocator_memory = (uintptr_t)&allocators;
    snapshots_describe(&image->shared->snapshots);
    image->shared->counts_stamps = !session->counter_trusted || !sandbox_allows(CALLS_COUNTER);
    image->shared->cannot_wake = !sandbox_allows(CALLS_FUTEX);
    last_shared = image->shared;
    last_pid = image->shared->pid;
    image->rings = ring_chain_start(image->shared);
    memcpy(image->shared->heaps, heaps, (heap_count + 1) * sizeof *heaps);
    unwind_start(chosen_unwinder(), send_code_note);
    image->recording = true;
}

static process_image *join_once(void)
{
    critical_section saved;
    critical_section_enter(&saved);
    process_image *image = current_image;
    if (!image) {
        process_image *made = memory_wiped_on_fork(sizeof *made);
        if (atomic_compare_exchange_strong(&current_image, &image, made))
            image = made;
    }
    if (image) {
        critical_section locked;
        image_lock(image, &locked);
        if (!image->joined)
            join(image);
        image->joined = true;
        image_unlock(image, &locked);
    }
    critical_section_leave(&saved);
    return image;
}

process_image *image_current(void)
{
    process_image *image = current_image;
    /* Hooks that an earlier host left behind have its settings until they are started again. */
    if (hooks.stage == HOOKS_REMOVED || (hooks.stage == HOOKS_PENDING && !yprof_own_depth))
        return NULL;
    if (!image || !image->joined) {
        if (hooks.stage == HOOKS_PENDING)
            return NULL;
        /* Functions called while joining may call the hooks. */
        static __thread bool joining __attribute__((tls_model("initial-exec")));
        if (joining)
            return NULL;
        joining = true;
        image = join_once();
        joining = false;
    }
    return image && image->recording ? image : NULL;
}

pid_t image_pid(void)
{
    if (sandbox_allows(CALLS_GETPID))
        return getpid();
    const process_image *image = current_image;
    return image && image->pid ? image->pid : -1;
}

void image_before_fork(void)
{
    process_image *image = sandbox_allows(CALLS_JOIN) ? image_current() : NULL;
    const uint32_t number = image ? ++image->forks : 0;
    if (image && send_data_record(RECORD_FORKING, number, NULL, 0, NULL))
        fork_under_way = (uint64_t)image->shared->id << 32 | number;
}

void image_after_fork(void)
{
    image_current();
    fork_under_way = 0;
}

process_image *image_owned(void)
{
    process_image *image = image_current();
    return image && image->pid == image_pid() ? image : NULL;
}

/* A thread may be half way through a record when its image is retired, so the memory is freed at a
 * later attachment, once the threads have let go of their writers. */
static void free_unused_images(process_image **link)
{
    for (process_image *old; (old = *link);) {
        if (!writer_pool_free_unused(old)) {
            link = &old->retired;
            continue;
        }
        *link = old->retired;
        if (old->shared)
            munmap(old->shared, IMAGE_MAPPING);
        if (old->session && old->session != session)
            munmap((void *)old->session, old->session_size);
        memory_unmap(old, sizeof *old);
    }
}

bool image_attach(const char *name)
{
    process_image *image =
        strlen(name) < sizeof session_name ? memory_wiped_on_fork(sizeof *image) : NULL;
    if (!image)
        return false;
    hooks.stage = HOOKS_PENDING;
    process_image *old = image->retired = current_image;
    critical_section saved;
    if (old) {
        image_lock(old, &saved);
        old->joined = true;
        old->recording = false;
        writer_pool_retire(old);
        image->borrowers = old->borrowers;
        image_unlock(old, &saved);
        free_unused_images(&old->retired);
    }
    memcpy(session_name, name, strlen(name) + 1);
    last_shared = NULL;
    last_pid = 0;
    gave_up = false;
    attachments++;
    image_lock(image, &saved);
    join(image);
    image->joined = true;
    current_image = image;
    image_unlock(image, &saved);
    return image->recording;
}

bool image_is_attaching(void)
{
    return hooks.stage == HOOKS_PENDING;
}

bool image_has_host(void)
{
    /* A mutex starts with its futex, from which the kernel clears an owner that has died. */
    return session && *(const atomic_uint *)&session->recording & FUTEX_TID_MASK;
}

bool image_still_recorded(process_image *image)
{
    if (!image->recording)
        return false;
    if (image->shared->gave_up)
        gave_up = true;
    if (!image_has_host() || gave_up || image->shared->version != PROTOCOL_VERSION)
        image->recording = false;
    return image->recording;
}

void image_give_up(process_image *image)
{
    image->shared->gave_up = true;
    image_still_recorded(image);
}

bool image_follows_programs(void)
{
    process_image *image = image_current();
    if (image && image_still_recorded(image))
        check_host_progress(image);
    return !gave_up && sandbox_allows_new_runtime();
}

const char *image_setting(const char *prefix, const char *key)
{
    const size_t length = strlen(prefix);
    for (const char *at = session ? session->settings : ""; *at;) {
        const char *value = at + strlen(at) + 1;
        if (strncmp(at, prefix, length) == 0 && strcmp(at + length, key) == 0)
            return value;
        at = value + strlen(value) + 1;
    }
    return NULL;
}

static uint32_t find_or_add_heap(process_image *image, const char *name, uint32_t flags)
{
    const size_t max_length = sizeof heaps->name - 1;
    for (uint32_t id = 1; id <= heap_count; id++)
        if (strncmp(heaps[id].name, name, max_length) == 0)
            return id;
    const uint32_t id = heap_count + 1;
    if (id == MAX_IMAGE_HEAPS)
        return 0;
    heaps[id].flags = flags;
    memcpy(heaps[id].name, name, strnlen(name, max_length));
    image->shared->heaps[id] = heaps[id];
    heap_count = id;
    return id;
}

uint32_t image_heap(const char *name, uint32_t flags)
{
    process_image *image = image_current();
    if (!image)
        return 0;
    critical_section saved;
    image_lock(image, &saved);
    const uint32_t id = find_or_add_heap(image, name, flags);
    image_unlock(image, &saved);
    return id;
}
