#include "rings/session_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "protocol/ticks.h"

int session_socket_new(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

bool session_socket_listen(int listener, char name[MAX_SESSION_NAME], yprof_error *error)
{
    uint64_t secret = 0;
    if (getrandom(&secret, sizeof secret, GRND_NONBLOCK) < 0)
        secret = monotonic_now();
    snprintf(name, MAX_SESSION_NAME, "%d-%016" PRIx64, getpid(), secret);
    struct sockaddr_un address;
    const socklen_t length = session_address(&address, name);
    return (listener >= 0 && bind(listener, (struct sockaddr *)&address, length) == 0 &&
            listen(listener, SOMAXCONN) == 0) ||
           yprof_fail(error, "cannot open the session's socket: %s", strerror(errno));
}

pid_t session_socket_peer(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

bool session_socket_receive(int connection, handshake_request *request)
{
    return recv(connection, request, sizeof *request, MSG_DONTWAIT) == sizeof *request &&
           request->version == PROTOCOL_VERSION;
}

bool session_socket_reply(int connection, const int *files, size_t count)
{
    handshake_reply reply;
    handshake_reply_init(&reply);
    reply.message.msg_controllen = CMSG_SPACE(count * sizeof *files);
    struct cmsghdr *rights = (struct cmsghdr *)reply.control;
    *rights = (struct cmsghdr){CMSG_LEN(count * sizeof *files), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), files, count * sizeof *files);
    return sendmsg(connection, &reply.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}
