#include "session/snapshot_client.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "protocol/shared_layout.h"
#include "session/snapshot_requests.h"

socklen_t snapshot_address(struct sockaddr_un *address, const char *store_path)
{
    struct stat status;
    if (stat(store_path, &status) != 0)
        return 0;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "yprof-store-%jx-%jx",
                 (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

uid_t peer_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.uid
                                                                              : (uid_t)-1;
}

static bool connect_to_host(int host, const char *path, yprof_error *error)
{
    struct sockaddr_un address;
    const socklen_t length = host < 0 ? 0 : snapshot_address(&address, path);
    if (!length)
        return yprof_fail(error, "%s", strerror(errno));
    setsockopt(host, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = HOST_TIMEOUT},
               sizeof(struct timeval));
    if (connect(host, (struct sockaddr *)&address, length) != 0)
        return yprof_fail(error, "%s",
                          errno == ECONNREFUSED
                              ? "nothing is recording a program into it; if that runs in a "
                                "container, ask from inside"
                              : strerror(errno));
    if (peer_user(host) != geteuid())
        return yprof_fail(error, "only the user who records it (uid %ld) can ask for a snapshot",
                          (long)peer_user(host));
    if (poll(&(struct pollfd){host, POLLIN}, 1, HOST_TIMEOUT * 1000) <= 0)
        return yprof_fail(error, "the yprof that records it has not answered for %d seconds",
                          HOST_TIMEOUT);
    return true;
}

/* Returns the exit status. */
static int print_answer(FILE *from, yprof_error *error)
{
    int status = STATUS_OK;
    char last = 0;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, from) > 0;) {
        last = *line;
        *strchrnul(line + 1, '\n') = '\0';
        if (last == LINE_TAKEN) {
            puts(line + 1);
        } else if (last == LINE_FAILED) {
            log_message("%s", line + 1);
            status = STATUS_CHECK_FAILED;
        } else if (last == LINE_REFUSED) {
            yprof_fail(error, "%s", line + 1);
        }
    }
    free(line);
    if (last != LINE_COMMITTED && last != LINE_REFUSED)
        yprof_fail(error, "the yprof that records it ended before the snapshot was stored");
    return last == LINE_COMMITTED ? status : STATUS_BAD_INPUT;
}

int snapshot_ask(const char *store_path)
{
    yprof_error error;
    const int host = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    FILE *from = host < 0 ? NULL : fdopen(host, "r");
    const int status = connect_to_host(from ? host : -1, store_path, &error)
                           ? print_answer(from, &error)
                           : STATUS_BAD_INPUT;
    if (status == STATUS_BAD_INPUT)
        log_message("cannot take a snapshot for %s: %s", store_path, error.text);
    if (from)
        fclose(from);
    return status;
}
