#include "rings/door.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

int door_open(char name[MAX_SESSION_NAME], yprof_error *error)
{
    uint64_t secret = 0;
    if (getrandom(&secret, sizeof secret, GRND_NONBLOCK) < 0)
        secret = monotonic_now();
    snprintf(name, MAX_SESSION_NAME, "%d-%016" PRIx64, getpid(), secret);
    struct sockaddr_un address;
    const socklen_t length = session_address(&address, name);
    const int door = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (door >= 0 && bind(door, (struct sockaddr *)&address, length) == 0 &&
        listen(door, SOMAXCONN) == 0)
        return door;
    yprof_fail(error, "cannot open the session's socket: %s", strerror(errno));
    if (door >= 0)
        close(door);
    return -1;
}

pid_t door_visitor(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

bool door_take_greeting(int connection, greeting *hello)
{
    return recv(connection, hello, sizeof *hello, MSG_DONTWAIT) == sizeof *hello &&
           hello->version == PROTOCOL_VERSION;
}

bool door_welcome(int connection, const int *files, size_t count)
{
    welcome answer;
    welcome_prepare(&answer);
    answer.message.msg_controllen = CMSG_SPACE(count * sizeof *files);
    struct cmsghdr *rights = (struct cmsghdr *)answer.control;
    *rights = (struct cmsghdr){CMSG_LEN(count * sizeof *files), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), files, count * sizeof *files);
    return sendmsg(connection, &answer.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}
