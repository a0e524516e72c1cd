/* The strings, code locations and stack tree that a trace's ids refer to. One thread at a time. */
#ifndef CORE_TRACE_NAMES_H
#define CORE_TRACE_NAMES_H

#include <yprof/model.h>
#include <yprof/support/intern.h>

#include "trace/child_index.h"

/* One frame of a location. The text is string ids; 0 is "". */
typedef struct symbol {
    uint32_t function;
    uint32_t file;
    uint32_t line;
} symbol;

enum {
    LOCATION_IN_PROGRAM = 1,
    LOCATION_WHOLE_FUNCTION = 2, /* it stands for the function that starts there */
    LOCATION_TAIL_CALL = 4, /* for unknown functions that were entered there, and left by a jump */
    LOCATION_GENERATED = 8, /* a perf map names it, or may */
};

typedef struct location {
    uint64_t address;  /* within the module */
    uint32_t module;   /* its path, as a string id */
    uint32_t build_id; /* the module's, in hexadecimal; 0 if it has none */
    uint32_t flags;
    uint32_t first_symbol;
    uint32_t symbol_count; /* 0 until it is described */
} location;

/* What the user has said of sites. */
typedef struct site_rules {
    YPROF_ARRAY(char *) all; /* as given; the rest follows from them */
    bool own_code, by_line;
    YPROF_ARRAY(char *) own_patterns;
} site_rules;

/* Read the arrays freely; change them through the functions. */
struct yprof_names {
    yprof_interner strings;
    YPROF_ARRAY(yprof_node) nodes; /* by stack id; node 0 is the empty stack */
    YPROF_ARRAY(location) locations;
    YPROF_ARRAY(symbol) symbols;
    YPROF_ARRAY(uint32_t) described; /* locations, in the order that they got their names */

    child_index children;

    yprof_interner known_frames;
    YPROF_ARRAY(uint32_t) frame_locations;

    /* See trace/wrappers.h. */
    site_rules rules;
    YPROF_ARRAY(struct function_verdict) verdicts; /* by function */
    void (*load_uses)(void *context);              /* fills in each verdict's `use`; or NULL */
    void *uses_context;

    /* For names_skip_runtime. */
    bool has_generated;
    YPROF_ARRAY(uint8_t) code_kinds; /* by location; 0 until it is asked for */
};

yprof_names *names_new(void);
void names_free(yprof_names *names);

/* Text ends at its first NUL. */
uint32_t names_string(yprof_names *names, const char *text, size_t length);
uint32_t names_intern(yprof_names *names, const char *text);
/* The id, or YPROF_NOT_INTERNED. */
uint32_t names_find(const yprof_names *names, const char *text);
/* "" for nil or an unknown id. Lives as long as `names`. */
const char *names_text(yprof_names *names, yprof_cell string);

/* A new location, which reads MODULE+0xADDRESS until it is described. */
uint32_t names_add_location(yprof_names *names, const char *module, uint64_t address);
/* What is needed to name it later. Call it before the next commit. */
void names_set_origin(yprof_names *names, uint32_t location_id, uint32_t build_id, uint32_t flags);
/* Names a location by its frames, innermost first: their function, file and line. An empty
 * function stays MODULE+0xADDRESS. */
void names_describe(yprof_names *names, uint32_t location_id, const yprof_frame *frames,
                    size_t count);
/* The one location that is exactly this frame. */
uint32_t names_frame_location(yprof_names *names, const yprof_frame *frame);

/* MODULE+0xADDRESS, to be freed. `module` is a path. */
char *address_name(const char *module, uint64_t address);
bool is_address_name(const char *function, const char *module);

/* As yprof_host.build_id. */
const char *names_build_id(yprof_names *names, uint32_t location_id);

/* A location's frames, innermost first; at least one. They move when more are described. */
const symbol *names_symbols(yprof_names *names, uint32_t location_id, size_t *count);
/* As yprof_host.node and yprof_host.frames. */
yprof_node names_node(yprof_names *names, yprof_cell stack);
size_t names_frames(yprof_names *names, uint32_t location_id, yprof_frame *frames, size_t max);
/* Where the stack's site would lie in a runtime, its standard library or the C library: the part
 * from the user's innermost generated function outward. Otherwise, or without one, `stack`. */
yprof_cell names_skip_runtime(yprof_names *names, yprof_cell stack);

uint32_t names_add_child(yprof_names *names, uint32_t parent, uint32_t location_id);

/* The stack that is `parent` plus one location. */
static inline uint32_t names_child(yprof_names *names, uint32_t parent, uint32_t location_id)
{
    const uint32_t known =
        child_index_find(&names->children, names->nodes.items, (yprof_node){parent, location_id});
    return known ? known : names_add_child(names, parent, location_id);
}

#endif
