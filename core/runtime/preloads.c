#include "runtime/preloads.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/select.h>

#include "runtime/process_image.h"

#define SEPARATORS ": "

char *append_decimal(char *text, unsigned number)
{
    unsigned unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit; unit /= 10)
        *text++ = (char)('0' + number / unit % 10);
    *text = '\0';
    return text;
}

static const char *our_paths(void)
{
    return image_setting("", SETTING_PRELOAD) ?: "";
}

/* Moves `list` to its next entry, and returns that entry's length: 0 at the end. */
static size_t next_entry(const char **list)
{
    *list += strspn(*list, SEPARATORS);
    return strcspn(*list, SEPARATORS);
}

static bool is_descriptor(const char *entry)
{
    return strncmp(entry, DESCRIPTOR_PREFIX, strlen(DESCRIPTOR_PREFIX)) == 0;
}

static bool is_ours(const char *entry, size_t entry_length)
{
    const char *list = our_paths();
    for (size_t length; (length = next_entry(&list)); list += length)
        if (length == entry_length && memcmp(list, entry, length) == 0)
            return true;
    return is_descriptor(entry);
}

static bool all_readable(const char *list)
{
    for (size_t length; (length = next_entry(&list)); list += length) {
        char path[length + 1];
        *(char *)mempcpy(path, list, length) = '\0';
        if (access(path, R_OK) != 0)
            return false;
    }
    return true;
}

/* A descriptor that outlasts exec, far above those that a spawn's actions fill; or -1. */
static int request_descriptor(uint32_t library)
{
    const int limit = getdtablesize() < FD_SETSIZE ? getdtablesize() : FD_SETSIZE;
    const int received = image_request_library(library);
    if (received < 0)
        return -1;
    const int kept = fcntl(received, F_DUPFD, limit - limit / 4);
    close(received);
    return kept;
}

static bool request_descriptors(char *text)
{
    const char *list = our_paths();
    uint32_t library = 0;
    for (size_t length; (length = next_entry(&list)); list += length) {
        const int file = library < MAX_DESCRIPTORS ? request_descriptor(++library) : -1;
        if (file < 0)
            return false;
        text = stpcpy(stpcpy(text, library > 1 ? ":" : ""), DESCRIPTOR_PREFIX);
        text = append_decimal(text, (unsigned)file);
    }
    return true;
}

/* Another root may have a C library that is too old for ours, and its programs would not start. */
static bool under_hosts_root(void)
{
    const root_folder root = root_at("/");
    return root.device == session->root.device && root.inode == session->root.inode;
}

void preloads_open(preloads *self, bool inherits_descriptors)
{
    *self->descriptors = '\0';
    self->list = NULL;
    if (!image_follows_programs())
        return;
    critical_section saved;
    critical_section_enter(&saved);
    self->list = all_readable(our_paths()) ? our_paths() : NULL;
    if (!self->list && inherits_descriptors && under_hosts_root()) {
        if (request_descriptors(self->descriptors) && all_readable(self->descriptors)) {
            self->list = self->descriptors;
        } else {
            preloads_close_descriptors(self->descriptors);
            *self->descriptors = '\0';
        }
    }
    critical_section_leave(&saved);
}

void preloads_close(const preloads *self)
{
    if (!*self->descriptors)
        return;
    critical_section saved;
    critical_section_enter(&saved);
    preloads_close_descriptors(self->descriptors);
    critical_section_leave(&saved);
}

bool preloads_close_descriptors(const char *list)
{
    bool any = false;
    for (size_t length; (length = next_entry(&list)); list += length) {
        if (is_descriptor(list)) {
            close((int)strtol(list + strlen(DESCRIPTOR_PREFIX), NULL, 10));
            any = true;
        }
    }
    return any;
}

bool preloads_any_ours(const char *list)
{
    for (size_t length; (length = next_entry(&list)); list += length)
        if (is_ours(list, length))
            return true;
    return false;
}

char *preloads_join(char *text, const char *first, const char *list)
{
    char *end = mempcpy(text, first, strlen(first));
    for (size_t length; (length = next_entry(&list)); list += length) {
        if (is_ours(list, length))
            continue;
        if (end != text)
            *end++ = ':';
        end = (char *)memmove(end, list, length) + length;
    }
    *end = '\0';
    return end;
}
