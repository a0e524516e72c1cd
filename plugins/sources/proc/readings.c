#include "readings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The text is empty if the file cannot be read. */
static size_t read_text(int64_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRId64 "/%s", pid, name);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    const size_t length = got > 0 ? (size_t)got : 0;
    text[length] = '\0';
    return length;
}

/* Of a line such as "RssAnon: 12 kB", or 0. */
static int64_t bytes_after(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? strtoll(line + strlen(key), NULL, 10) * 1024 : 0;
}

bool read_status(int64_t pid, process_status *status)
{
    char text[1 << 15]; /* the user's groups come before the memory */
    read_text(pid, "status", text, sizeof text);
    const char *memory = strstr(text, "\nVmHWM:");
    if (!memory)
        return false;
    status->highest = bytes_after(memory, "\nVmHWM:");
    status->bytes[ANONYMOUS] = bytes_after(memory, "\nRssAnon:");
    status->bytes[FILES] = bytes_after(memory, "\nRssFile:");
    status->bytes[SHARED] = bytes_after(memory, "\nRssShmem:");
    const char *name = text + strlen("Name:\t");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    return all_kinds(status->bytes) > 0;
}

bool read_shares(int64_t pid, int64_t *anonymous, int64_t shares[KINDS])
{
    char text[2048];
    read_text(pid, "smaps_rollup", text, sizeof text);
    *anonymous = bytes_after(text, "\nAnonymous:");
    shares[ANONYMOUS] = bytes_after(text, "\nPss_Anon:");
    shares[FILES] = bytes_after(text, "\nPss_File:");
    shares[SHARED] = bytes_after(text, "\nPss_Shmem:");
    return all_kinds(shares) > 0;
}

process_origin read_origin(int64_t pid)
{
    /* The fields' numbers in proc_pid_stat(5), and the kernel's PF_FORKNOEXEC. */
    enum { NAME = 2, FLAGS = 9, STACK_START = 28, FORKED = 0x40 };
    char text[1024];
    read_text(pid, "stat", text, sizeof text);
    process_origin origin = {0};
    const char *field = strrchr(text, ')');
    for (int number = NAME; field && number <= STACK_START; number++) {
        if (number == FLAGS)
            origin.forked = strtoull(field, NULL, 10) & FORKED;
        if (number == STACK_START)
            origin.stack_start = strtoull(field, NULL, 10);
        field = strchr(field + 1, ' ');
    }
    return origin;
}

/* A title is padded with spaces or zeros, over the arguments that it replaces. */
void read_command(int64_t pid, char command[COMMAND_SIZE])
{
    size_t length = read_text(pid, "cmdline", command, COMMAND_SIZE);
    while (length && (!command[length - 1] || command[length - 1] == ' '))
        command[--length] = '\0';
    for (size_t i = 0; i < length; i++)
        if (!command[i])
            command[i] = ' ';
}
