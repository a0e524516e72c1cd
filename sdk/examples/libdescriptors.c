/* The library that descriptors.c injects. It tells the source of each descriptor that the program
 * gets from open, openat or socket, with the caller's stack, and of each that it closes. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
/* Either would make the headers define or rename `open`. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>
#include <yprof/runtime.h>

#include "descriptors.h"

#define HOOK __attribute__((visibility("default")))
/* The function that the program would have called. */
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static const yprof_runtime *runtime;
static uint32_t channel;

__attribute__((constructor)) static void find_channel(void)
{
    runtime = yprof_runtime_find();
    channel = runtime ? runtime->channel(DESCRIPTORS_CHANNEL) : 0;
}

/* The runtime keeps errno, so the program sees only what the real call did. */
static int report(int fd, const char *name, const void *caller)
{
    if (channel && fd >= 0) {
        descriptor_event event = {.fd = fd, .opened = name != NULL};
        const size_t length = name ? strnlen(name, sizeof event.name) : 0;
        memcpy(event.name, name ? name : "", length);
        runtime->send(channel, &event, offsetof(descriptor_event, name) + length, caller);
    }
    return fd;
}

static mode_t mode_of(int flags, va_list rest)
{
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

/* The arguments after the name are those that come before `flags` in a call. */
#define OPEN_HOOK(name, parameters, ...)                                                           \
    HOOK int name parameters                                                                       \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        const mode_t mode = mode_of(flags, rest);                                                  \
        va_end(rest);                                                                              \
        return report(NEXT(name)(__VA_ARGS__, flags, mode), path, YPROF_CALLER);                   \
    }

OPEN_HOOK(open, (const char *path, int flags, ...), path)
OPEN_HOOK(open64, (const char *path, int flags, ...), path)
OPEN_HOOK(openat, (int folder, const char *path, int flags, ...), folder, path)
OPEN_HOOK(openat64, (int folder, const char *path, int flags, ...), folder, path)

HOOK int socket(int domain, int type, int protocol)
{
    return report(NEXT(socket)(domain, type, protocol), "socket", YPROF_CALLER);
}

/* Report first: once it is closed, another thread can get the same number. */
HOOK int close(int fd)
{
    report(fd, NULL, NULL);
    return NEXT(close)(fd);
}

/* These close what fdopen and fdopendir were given, and not through the hook above. */
HOOK int fclose(FILE *stream)
{
    const int saved = errno; /* fileno fails on a stream in memory */
    report(fileno(stream), NULL, NULL);
    errno = saved;
    return NEXT(fclose)(stream);
}

HOOK int closedir(DIR *folder)
{
    report(dirfd(folder), NULL, NULL);
    return NEXT(closedir)(folder);
}
