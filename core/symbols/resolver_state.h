/* What the resolver's files share. */
#ifndef CORE_SYMBOLS_RESOLVER_STATE_H
#define CORE_SYMBOLS_RESOLVER_STATE_H

#include "symbols/jumps.h"
#include "symbols/resolver_modules.h"
#include "symbols/worker.h"

struct module {
    binary *binary; /* the worker's, until it has stopped */
    const module_identity *identity;
    const char *path;
    uint32_t build_id;   /* a string id */
    yprof_map locations; /* an address to its location + 1 */
    yprof_map functions; /* the same for whole functions, by their start */
    yprof_map marks;     /* and for LOCATION_TAIL_CALL */
    code_file file;
    jump_index jumps;
    yprof_map pointer_chains; /* a goal to its index + 1 in the resolver's `chains` */
    size_t users;
    bool has_file;
    size_t copied_bytes;
};

typedef enum verdict { NOT_ASKED, NO, YES } verdict;

/* What is known of a location and of the call there. Addresses are within modules; 0 is unknown. */
typedef struct call {
    module *code, *callee_code;
    uint64_t function, callee;
    uint8_t kind; /* a call_kind */
    bool may_be_folded;
    uint8_t is_allocator;   /* a verdict */
    bool is_pointer_target; /* a call through a pointer has been seen to need nothing added */
} call;

struct resolver {
    yprof_names *names;
    resolver_options options;
    worker *worker;
    debug_places places;           /* the worker's, until it has stopped */
    yprof_interner keys;           /* an identity and a path */
    YPROF_ARRAY(module *) modules; /* by key */
    YPROF_ARRAY(module *) idle;    /* longest idle first */
    YPROF_ARRAY(call) calls;       /* by location */
    YPROF_ARRAY(jump_chain) chains;
    yprof_map direct_chains; /* a call's location and the next one, to an index + 1 in `chains` */
    yprof_map by_caller; /* the same, to the copy of the next one that only this call has, + 1 */
};

/* A new location, which the worker is asked to describe. */
uint32_t resolver_add_location(resolver *self, module *code, code_place place);
/* The one for this address and these flags. */
uint32_t resolver_locate(resolver *self, module *code, uint64_t address, uint32_t flags);

#endif
