#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/log.h"
#include "session/snapshot_requests.h"

/* In milliseconds. Names that take longer, as for a download, come with a later commit. */
enum { POLL_INTERVAL = 5, MAX_NAMING = 10000, MAX_SENDING = 1000 };

static void add_line(snapshot_server *self, char kind, const char *text)
{
    YPROF_PUSH(&self->answer, kind);
    yprof_append_plain(&self->answer, text, "");
    YPROF_PUSH(&self->answer, '\n');
}

static void report(snapshot_request *request, const snapshot_outcome *outcome)
{
    snapshot_server *self = (snapshot_server *)request;
    char *text = outcome->failure
                     ? yprof_format("no snapshot of %s: %s", outcome->process, outcome->failure)
                     : yprof_format("snapshot %u: %s%s%s", outcome->index, outcome->process,
                                    outcome->no_reach ? "; leaks are not measured: " : "",
                                    outcome->no_reach ?: "");
    add_line(self, outcome->failure ? LINE_FAILED : LINE_TAKEN, text);
    free(text);
}

/* Ends the first client's turn. */
static void send_answer(snapshot_server *self, const char *refusal)
{
    const int client = self->clients.items[0];
    add_line(self, refusal ? LINE_REFUSED : LINE_COMMITTED, refusal ?: "");
    for (size_t sent = 0; sent < self->answer.count &&
                          poll(&(struct pollfd){client, POLLOUT}, 1, MAX_SENDING) > 0;) {
        const ssize_t more = send(client, self->answer.items + sent, self->answer.count - sent,
                                  MSG_NOSIGNAL | MSG_DONTWAIT);
        if (more < 0)
            break;
        sent += (size_t)more;
    }
    close(client);
    memmove(self->clients.items, self->clients.items + 1, --self->clients.count * sizeof client);
    self->answer.count = 0;
    self->serving = false;
}

static void answer_after_commit(snapshot_server *self)
{
    if (recorder_check(self->recording->session->services.recorder) != RECORDER_OK)
        send_answer(self, "the store is full, or cannot be written");
    else
        send_answer(self, self->answer.count ? NULL : "no recorded process is running");
}

static void serve(uv_timer_t *timer)
{
    snapshot_server *self = timer->data;
    const services *shared = &self->recording->session->services;
    yprof_error error;
    if (!self->clients.count || self->recording->stopping) {
        uv_timer_stop(timer);
    } else if (!self->serving) {
        self->request = (snapshot_request){report};
        self->taken_at = uv_now(timer->loop);
        self->serving = program_request_snapshot(shared->program, &self->request, &error);
        if (!self->serving)
            send_answer(self, error.text);
    } else if (self->request.pending) {
        self->taken_at = uv_now(timer->loop);
    } else if (resolver_collect(shared->resolver, 0) ||
               uv_now(timer->loop) - self->taken_at >= MAX_NAMING) {
        recorder_commit(shared->recorder, recording_elapsed(self->recording), true);
        answer_after_commit(self);
    }
}

static void accept_clients(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    snapshot_server *self = poll->data;
    const char accepted[] = {LINE_ACCEPTED, '\n'};
    for (int client; (client = accept4(self->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        /* The send fails for one that has given up waiting. */
        if (peer_user(client) == geteuid() &&
            send(client, accepted, sizeof accepted, MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
            YPROF_PUSH(&self->clients, client);
        else
            close(client);
    }
    if (self->clients.count)
        uv_timer_start(&self->timer, serve, 0, POLL_INTERVAL);
}

void snapshot_server_open(snapshot_server *self, recording *served)
{
    *self = (snapshot_server){.recording = served, .socket = -1};
    session *running = served->session;
    const char *path = running->plugins.unread ? NULL : instance_path(running->plugins.store);
    struct sockaddr_un address;
    const socklen_t length = path ? snapshot_address(&address, path) : 0;
    if (!length)
        return;
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        log_message("`yprof snapshot` cannot reach this recording: %s", strerror(errno));
        if (listener >= 0)
            close(listener);
        return;
    }
    self->socket = listener;
    uv_poll_init(&running->loop, &self->poll, listener);
    uv_timer_init(&running->loop, &self->timer);
    self->poll.data = self->timer.data = self;
    uv_poll_start(&self->poll, UV_READABLE, accept_clients);
}

void snapshot_server_close(snapshot_server *self)
{
    if (self->socket < 0)
        return;
    accept_clients(&self->poll, 0, 0);
    uv_close((uv_handle_t *)&self->poll, NULL);
    uv_close((uv_handle_t *)&self->timer, NULL);
    close(self->socket);
    self->socket = -1;
    if (self->serving)
        answer_after_commit(self);
    while (self->clients.count)
        send_answer(self, "the recording has ended");
    YPROF_RELEASE(&self->clients);
    YPROF_RELEASE(&self->answer);
}
