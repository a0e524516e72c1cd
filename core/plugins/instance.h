/* One use of a plugin: its state, its options and its own table of host functions. */
#ifndef CORE_PLUGINS_INSTANCE_H
#define CORE_PLUGINS_INSTANCE_H

#include <uv.h>

#include "plugins/loader.h"
#include "plugins/options.h"
#include "program/program.h"
#include "query/query.h"

/* What sources and batch sinks work with. A member is NULL while there is no such thing. */
typedef struct services {
    uv_loop_t *loop;
    int64_t origin; /* CLOCK_MONOTONIC at time 0 */
    recorder *recorder;
    resolver *resolver;
    program *program;
    /* A plugin's callback has failed. */
    void (*failed)(void *context, const yprof_error *error);
    void *context;
} services;

typedef struct instance {
    yprof_host host; /* first, so that a host function finds its instance */
    plugin plugin;
    unsigned roles; /* those that it is used in */
    char *label;    /* for errors: session.lua:7: sink "./my.so" */
    void *state;
    YPROF_ARRAY(yprof_option) options; /* the plugin's, then those that the host adds */
    string_list texts;                 /* that the plugin may still point to */
    bool opened;
    bool failed;        /* its recording callbacks are no longer called */
    bool path_chosen;   /* by the host, which then tells the user */
    const char *misuse; /* when it may call the host function that it called at another time */

    const services *services;
    YPROF_ARRAY(yprof_watch *) watches;
    YPROF_ARRAY(struct listener *) listeners;

    /* During `render` or an exporter's `write`. */
    dataset *data;
    FILE *stream;
    YPROF_ARRAY(yprof_query *) queries;
    YPROF_ARRAY(yprof_cursor *) cursors;
} instance;

/* Loads a plugin that has one of the `wanted` roles, with its default options. Its errors start
 * with `label`. */
instance *instance_new(const char *name, unsigned wanted, const char *label, yprof_error *error);
/* Calls `close` if it was opened. Run the loop afterwards if it had watches. */
void instance_free(instance *self);

/* NULL if there is none. */
const yprof_option *instance_option(const instance *self, const char *key);
/* The error names the option, but not the instance. */
bool instance_set(instance *self, const char *key, const char *text, yprof_error *error);
/* Zero if there is no such option of this type. */
option_value instance_get(const instance *self, const char *key, yprof_option_type type);
/* Its `path` option, or NULL. */
const char *instance_path(const instance *self);

bool instance_open(instance *self, const services *offered, yprof_error *error);

/* Readies `error` for a callback, which may fail without setting it. */
yprof_error *error_clear(yprof_error *error);
/* Puts the instance's label in front of the error. Returns false. */
bool instance_blame(const instance *self, yprof_error *error);
void instance_explain_misuse(const instance *self, yprof_error *error);
/* Whether a callback that returned `ok` has succeeded. If not, the error has the label. */
bool instance_returned(const instance *self, bool ok, yprof_error *error);
/* Calls a plugin's callback, unless it is NULL, with the state, any arguments and the error. */
#define INSTANCE_CALL(self, callback, error, ...)                                                  \
    (!(callback) ||                                                                                \
     instance_returned(self, (callback)((self)->state, ##__VA_ARGS__, error_clear(error)), error))
/* The same while recording, where a failure goes to services.failed. */
#define INSTANCE_NOTIFY(self, callback, ...)                                                       \
    do {                                                                                           \
        yprof_error notify_error;                                                                  \
        if (!(self)->failed && !INSTANCE_CALL(self, callback, &notify_error, ##__VA_ARGS__))       \
            instance_fail(self, &notify_error);                                                    \
    } while (0)
void instance_fail(instance *self, const yprof_error *error);

/* Around `render` or an exporter's `write`. Reading fails once `stream` has an error. */
void instance_begin_reading(instance *self, dataset *data, FILE *stream);
void instance_end_reading(instance *self);

#endif
