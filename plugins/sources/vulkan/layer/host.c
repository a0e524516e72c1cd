/* Sends messages to the source in the host. */
#include <time.h>

#include "layer.h"

enum { PART_SIZE = 2048 };

const yprof_runtime *runtime;
static uint32_t channel;

static void find_runtime(void)
{
    const yprof_runtime *found = yprof_runtime_find();
    channel = found ? found->channel(CHANNEL) : 0;
    runtime = channel ? found : NULL;
    OWN_MEMORY; /* for the error of a symbol that is not found */
    waits_attach();
}

void host_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_runtime);
    send_message(MESSAGE_ATTACHED, 0, NULL, 0);
}

int64_t monotonic_now(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

bool setting_is(const char *key, const char *value)
{
    const char *setting = runtime ? runtime->setting(key) : NULL;
    return setting && strcmp(setting, value) == 0;
}

void send_message(message_type type, uint64_t key, const void *data, size_t size)
{
    struct {
        message_head head;
        char data[PART_SIZE];
    } message;
    for (size_t sent = 0; runtime;) {
        const size_t part = YPROF_MIN(size - sent, PART_SIZE);
        if (part)
            memcpy(message.data, (const char *)data + sent, part);
        sent += part;
        message.head = (message_head){type, sent == size, key};
        if (!runtime->send(channel, &message, sizeof message.head + part, NULL) || sent == size)
            return;
    }
}

void send_with_stack(const void *message, size_t size, const void *caller)
{
    runtime->send(channel, message, size, caller);
}

void send_text(message_type type, uint64_t key, const char *text)
{
    char fitted[MAX_TEXT];
    send_message(type, key, fitted, fit_text(fitted, text));
}

static bool is_inside_character(const char *at)
{
    return (*at & 0xc0) == 0x80;
}

/* A long name keeps both its ends, and a hash of the whole keeps it apart from every other. */
size_t fit_text(char fitted[MAX_TEXT], const char *text)
{
    enum { END_SIZE = 120 };
    const size_t size = text ? strlen(text) : 0;
    if (size <= MAX_TEXT) {
        memcpy(fitted, text ? text : "", size);
        return size;
    }
    uint64_t hash = 0;
    for (const char *at = text; *at; at++)
        hash = yprof_hash(hash ^ (uint8_t)*at);
    int head = END_SIZE;
    while (head > 0 && is_inside_character(text + head))
        head--;
    const char *tail = text + size - END_SIZE;
    while (is_inside_character(tail))
        tail++;
    return (size_t)snprintf(fitted, MAX_TEXT, "%.*s…%08x…%s", head, text, (uint32_t)hash, tail);
}

bool own_begin(void)
{
    if (runtime)
        runtime->begin_own();
    return runtime;
}

void own_end(const bool *scope)
{
    if (*scope)
        runtime->end_own();
}
