#include "http.h"

#include <curl/curl.h>
#include <poll.h>

#define USER_VARIABLE "YPROF_CLICKHOUSE_USER"
#define PASSWORD_VARIABLE "YPROF_CLICKHOUSE_PASSWORD"

enum { MILLISECOND = 1000000, REPLY_KEPT = 32 };

typedef struct watched_socket {
    int fd;
    int events;
    yprof_watch *watch;
} watched_socket;

struct http {
    const yprof_host *host;
    yprof_ready_fn *ready;
    const char *database;
    CURLU *url;
    CURL *request;
    CURLM *multi;
    struct curl_slist *headers;
    YPROF_ARRAY(watched_socket) sockets;
    yprof_buffer reply; /* its start */
    bool busy;
};

static bool has_part(CURLU *url, CURLUPart part, const char *prefix)
{
    char *text = NULL;
    const bool found = curl_url_get(url, part, &text, 0) == CURLUE_OK &&
                       strncmp(text, prefix, strlen(prefix)) == 0;
    curl_free(text);
    return found;
}

static bool parse_url(CURLU *url, const char *text, yprof_error *error)
{
    if (!text || !*text)
        return yprof_fail(error, "url is required: the server's address, as https://HOST:8443");
    if (curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK ||
        !has_part(url, CURLUPART_SCHEME, "http"))
        return yprof_fail(error, "url must look like https://HOST:8443 or http://HOST:8123");
    if (has_part(url, CURLUPART_USER, "") || has_part(url, CURLUPART_PASSWORD, "") ||
        has_part(url, CURLUPART_QUERY, ""))
        return yprof_fail(error, "url may hold no credentials and no query: set " USER_VARIABLE
                                 " and " PASSWORD_VARIABLE " in the environment");
    return true;
}

static bool check_readable(const char *path, yprof_error *error)
{
    FILE *file = fopen(path, "re");
    return file ? fclose(file) == 0 : yprof_fail(error, "ca_file %s: %m", path);
}

static size_t keep_reply(const char *data, size_t one, size_t size, void *context)
{
    yprof_buffer *reply = context;
    YPROF_EXTEND(reply, data, YPROF_MIN(size, REPLY_KEPT - reply->count));
    return one * size;
}

/* The profiled program must not inherit a credential. `kept` is for a session's next sink. */
static void take_variable(const char *name, const char **kept)
{
    *kept = getenv(name) ?: *kept;
    unsetenv(name);
}

static void set_credentials(CURL *request)
{
    static const char *user, *password;
    take_variable(USER_VARIABLE, &user);
    take_variable(PASSWORD_VARIABLE, &password);
    if (user || password) {
        curl_easy_setopt(request, CURLOPT_USERNAME, user ? user : "default");
        curl_easy_setopt(request, CURLOPT_PASSWORD, password ? password : "");
    }
}

/* libcurl verifies certificates and follows no redirect unless it is told otherwise. */
static void set_options(http *self, const http_settings *settings)
{
    CURL *request = self->request;
    set_credentials(request);
    if (settings->ca_file)
        curl_easy_setopt(request, CURLOPT_CAINFO, settings->ca_file);
    self->headers = curl_slist_append(NULL, "Content-Encoding: gzip");
    curl_slist_append(self->headers, "Content-Type: application/octet-stream");
    curl_slist_append(self->headers, "Expect:");
    curl_easy_setopt(request, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(request, CURLOPT_USERAGENT, "yprof");
    curl_easy_setopt(request, CURLOPT_TIMEOUT_MS, (long)(settings->timeout / MILLISECOND));
    curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(request, CURLOPT_WRITEDATA, &self->reply);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a timeout waits for a hanging name look-up, and the loop with it. */
    curl_easy_setopt(request, CURLOPT_QUICK_EXIT, 1L);
#endif
}

http *http_open(const yprof_host *host, const http_settings *settings, yprof_ready_fn *ready,
                yprof_error *error)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        yprof_fail(error, "libcurl cannot start");
        return NULL;
    }
    http *self = YPROF_NEW(http, 1);
    *self = (http){host, ready, settings->database, curl_url(), curl_easy_init()};
    if (!parse_url(self->url, settings->url, error) ||
        (settings->ca_file && !check_readable(settings->ca_file, error))) {
        http_close(self);
        return NULL;
    }
    set_options(self, settings);
    return self;
}

static int watch_socket(CURL *request, curl_socket_t fd, int what, void *context, void *unused)
{
    (void)request, (void)unused;
    http *self = context;
    YPROF_EACH (each, &self->sockets) {
        if (each->fd == fd) {
            self->host->cancel(self->host, each->watch);
            *each = self->sockets.items[--self->sockets.count];
        }
    }
    if (what == CURL_POLL_REMOVE)
        return 0;
    const int events =
        (what & CURL_POLL_IN ? YPROF_READABLE : 0) | (what & CURL_POLL_OUT ? YPROF_WRITABLE : 0);
    /* A socket that cannot be watched makes its request time out. */
    yprof_error ignored;
    yprof_watch *watch = self->host->watch(self->host, fd, events, self->ready, &ignored);
    if (watch)
        YPROF_PUSH(&self->sockets, {fd, events, watch});
    return 0;
}

static void add_parameter(http *self, char *parameter)
{
    curl_url_set(self->url, CURLUPART_QUERY, parameter, CURLU_APPENDQUERY | CURLU_URLENCODE);
    free(parameter);
}

void http_insert(http *self, const insert_batch *rows)
{
    /* Not before the program has started: it would inherit the descriptors that this opens. */
    if (!self->multi) {
        self->multi = curl_multi_init();
        curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
        curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    }
    /* With the first, success means that the shard has the rows, not only the server in front. */
    curl_url_set(self->url, CURLUPART_QUERY, "insert_distributed_sync=1", 0);
    add_parameter(self, yprof_format("database=%s", self->database));
    add_parameter(self,
                  yprof_format("query=INSERT INTO %s (" HEADER_COLUMNS ",%s) FORMAT RowBinary",
                               rows->table->name, rows->table->columns));
    char *url = NULL;
    curl_url_get(self->url, CURLUPART_URL, &url, 0);
    curl_easy_setopt(self->request, CURLOPT_URL, url);
    curl_free(url);
    curl_easy_setopt(self->request, CURLOPT_POSTFIELDS, rows->body.items);
    curl_easy_setopt(self->request, CURLOPT_POSTFIELDSIZE, (long)rows->body.count);
    self->reply.count = 0;
    self->busy = curl_multi_add_handle(self->multi, self->request) == CURLM_OK;
    http_ready(self, CURL_SOCKET_TIMEOUT, 0);
}

void http_ready(http *self, int fd, int events)
{
    int running = 0;
    curl_multi_socket_action(self->multi, fd,
                             (events & YPROF_READABLE ? CURL_CSELECT_IN : 0) |
                                 (events & YPROF_WRITABLE ? CURL_CSELECT_OUT : 0),
                             &running);
}

void http_wait(http *self, int milliseconds)
{
    YPROF_ARRAY(struct pollfd) polled = {0};
    YPROF_EACH (each, &self->sockets)
        YPROF_PUSH(&polled, {each->fd, (each->events & YPROF_READABLE ? POLLIN : 0) |
                                           (each->events & YPROF_WRITABLE ? POLLOUT : 0)});
    poll(polled.items, polled.count, milliseconds);
    YPROF_EACH (each, &polled)
        if (each->revents)
            http_ready(self, each->fd, 0);
    YPROF_RELEASE(&polled);
}

/* The numbers are ClickHouse's error codes. */
static const char *explain(long status, long code)
{
    if (status == 401 || code == 192 || code == 193 || code == 194 || code == 516)
        return "; check " USER_VARIABLE " and " PASSWORD_VARIABLE;
    if (code == 16 || code == 60 || code == 81)
        return "; the database, a table or a column is missing: load the schema";
    if (code == 164 || code == 497)
        return "; the user may not insert";
    return code == 210 || code == 279 ? "; a shard cannot be reached" : "";
}

static bool was_stored(http *self, CURLcode result, yprof_error *failure)
{
    if (result != CURLE_OK)
        return yprof_fail(failure, "%s", curl_easy_strerror(result));
    long status = 0;
    curl_easy_getinfo(self->request, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200 && self->reply.count == 0)
        return true;
    static const char prefix[] = "Code: ";
    const char *reply = yprof_buffer_text(&self->reply);
    if (strncmp(reply, prefix, strlen(prefix)) != 0)
        return yprof_fail(failure, "HTTP status %ld, not from ClickHouse's HTTP interface%s",
                          status, explain(status, 0));
    const long code = strtol(reply + strlen(prefix), NULL, 10);
    return yprof_fail(failure, "ClickHouse error %ld%s", code, explain(status, code));
}

http_state http_check(http *self, yprof_error *failure)
{
    if (!self->busy)
        return HTTP_IDLE;
    http_ready(self, CURL_SOCKET_TIMEOUT, 0);
    int more = 0;
    const CURLMsg *done = curl_multi_info_read(self->multi, &more);
    if (!done)
        return HTTP_BUSY;
    const bool stored = was_stored(self, done->data.result, failure);
    curl_multi_remove_handle(self->multi, self->request);
    self->busy = false;
    return stored ? HTTP_STORED : HTTP_FAILED;
}

void http_close(http *self)
{
    if (self->busy)
        curl_multi_remove_handle(self->multi, self->request);
    curl_easy_cleanup(self->request);
    curl_multi_cleanup(self->multi);
    curl_url_cleanup(self->url);
    curl_slist_free_all(self->headers);
    curl_global_cleanup();
    YPROF_RELEASE(&self->sockets);
    YPROF_RELEASE(&self->reply);
    free(self);
}
