/* Sends messages to the source in the host. */
#include "layer.h"

enum { PART_SIZE = 2048 };

const yprof_runtime *runtime;
static uint32_t channel;

static void find_runtime(void)
{
    const yprof_runtime *found = yprof_runtime_find();
    channel = found ? found->channel(CHANNEL) : 0;
    runtime = channel ? found : NULL;
}

void host_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_runtime);
    send_message(MESSAGE_ATTACHED, 0, NULL, 0);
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

void send_text(message_type type, uint64_t key, const char *text)
{
    send_message(type, key, text, text_size(text));
}

size_t text_size(const char *text)
{
    size_t size = text ? strnlen(text, MAX_TEXT) : 0;
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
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
