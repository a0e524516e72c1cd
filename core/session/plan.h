/* A session as data. Session files and commands both fill one in, and session_run runs it. */
#ifndef CORE_SESSION_PLAN_H
#define CORE_SESSION_PLAN_H

#include "lua/script.h"
#include "plugins/loader.h"

/* KEY = VALUE. Every text of a plan is its own copy. */
typedef struct setting {
    char *key;
    char *text;
    char *time;  /* what a time option gets: Lua's times are numbers, which lack their unit */
    char *where; /* "session.lua:7: ", or "" */
} setting;

typedef enum use_kind {
    USE_SOURCE,
    USE_SINK,   /* whichever of store, batch sink and report sink the plugin is */
    USE_FORMAT, /* a report sink alone */
    USE_STORE,
    USE_EXPORTER,
} use_kind;

typedef struct plugin_use {
    use_kind kind;
    char *name; /* of a plugin, or its file */
    char *where;
    YPROF_ARRAY(setting) settings;
} plugin_use;

typedef struct plan {
    string_list run;
    pid_t attach;         /* a running process to record instead, or 0 */
    char *attach_command; /* what it runs */
    char *attach_name;    /* as ps names it */
    char *open;
    YPROF_ARRAY(plugin_use) uses;
    script *script;        /* holds the reports */
    string_list overrides; /* --set: KEY=VALUE or OWNER.KEY=VALUE */

    int64_t duration; /* 0: until the program ends */
    int64_t every;    /* between reports while recording; 0 for none */
    int signal;       /* that asks for the reports while recording; 0 for none */
    bool debug_info;
    bool no_snapshots;
    bool frames;          /* adds the sources that explain frames */
    string_list wrappers; /* rules for names_add_rule */

    /* For whichever store the session has. */
    bool keep_store; /* if none is named, the default store instead of a temporary one */
    char *store_path;
    bool overwrite;

    bool overview; /* the reports, or the summary, also go to a text sink */
    bool quiet;
} plan;

void plan_release(plan *self);

/* The result moves when the next is added. */
plugin_use *plan_use(plan *self, use_kind kind, const char *name, const char *where);
void use_set(plugin_use *self, const char *key, const char *text, const char *time,
             const char *where);

/* Whether it runs a program or attaches to one. */
static inline bool plan_records_program(const plan *self)
{
    return self->run.count || self->attach;
}

/* Sets open, attach, duration, every, signal, debug_info, frames or snapshots, or adds to wrappers,
 * no_wrappers or sites. */
bool plan_set(plan *self, const char *key, const char *text, const char *time, yprof_error *error);

/* Adds what a session file says. */
bool plan_read(plan *self, const char *path, yprof_error *error);

#endif
