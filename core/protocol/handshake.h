/* How an image joins a session. The runtime and the host come from one build, so nothing in this
 * folder is a stable interface.
 *
 * A new image connects to the session's socket, sends a `handshake_request` and gets two sealed
 * files: the `shared_session`, which it can only read, and its own `shared_image`, followed by its
 * rings. One that gives up waiting for them sends its request a second time. */
#ifndef CORE_PROTOCOL_HANDSHAKE_H
#define CORE_PROTOCOL_HANDSHAKE_H

#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Holds the name of the abstract socket, which starts with the host's pid. */
#define SESSION_VARIABLE "YPROF_SESSION"
#define PRELOAD_VARIABLE "LD_PRELOAD"

enum {
    PROTOCOL_VERSION = 0x79700002,
    STATUS_NOT_RECORDED = 125,
    MAX_SESSION_NAME = 64,
};

typedef struct handshake_request {
    uint32_t version;
    int32_t pid;         /* in the image's own pid namespace */
    int32_t forked_from; /* a pid as the host sees it, or 0 after exec */
    uint32_t library;    /* 0 to join; else it only asks for this preloaded library, from 1 */
    uint64_t fork;       /* the parent's image id above the number of its RECORD_FORKING; or 0 */
} handshake_request;

/* The name is shorter than MAX_SESSION_NAME. Returns the address's length. */
static inline socklen_t session_address(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const char *end = stpcpy(stpcpy(address->sun_path + 1, "yprof-"), name);
    return (socklen_t)(end - (const char *)address);
}

/* The host's reply: one byte, with these files or with the library. */
enum { FILE_SESSION, FILE_IMAGE, FILE_COUNT };

typedef struct handshake_reply {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(FILE_COUNT * sizeof(int))];
} handshake_reply;

static inline void handshake_reply_init(handshake_reply *self)
{
    *self = (handshake_reply){.message = {.msg_iov = &self->part,
                                          .msg_iovlen = 1,
                                          .msg_control = self->control,
                                          .msg_controllen = sizeof self->control},
                              .part = {&self->byte, 1}};
}

#endif
