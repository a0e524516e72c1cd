/* The resolver as address spaces see it: one module for each distinct file, whichever images map
 * it, and one location for each address in it. Loop thread. */
#ifndef CORE_SYMBOLS_RESOLVER_MODULES_H
#define CORE_SYMBOLS_RESOLVER_MODULES_H

#include "protocol/note.h"
#include "symbols/resolver.h"

typedef struct module module;

/* The module, in use until module_release. */
module *module_acquire(resolver *self, const module_identity *identity, const char *path);
void module_release(resolver *self, module *code);

/* Whether the module has no file yet, nor is one being read. */
bool module_lacks_file(const module *code);
/* Takes the file at this path if the module lacks one and it is the right one. */
void module_offer_file(resolver *self, module *code, const char *path);
/* The functions of an exports_note, which name a module that has no file. */
void module_offer_exports(resolver *self, module *code, const void *functions, size_t size);

uint32_t module_location(resolver *self, module *code, uint64_t address);
/* As a call_note, with addresses within their modules. `callee_code` is NULL without a callee. */
void module_add_call(resolver *self, module *code, const call_note *note, module *callee_code);
/* As address_space_child. */
uint32_t resolver_child(resolver *self, uint32_t stack, uint32_t inner);
/* As address_space_finish. */
uint32_t resolver_finish(resolver *self, uint32_t stack);
/* As address_space_refinish. */
uint32_t resolver_refinish(resolver *self, uint32_t stack);
yprof_names *resolver_names(const resolver *self);
/* A location that is only a name. */
uint32_t resolver_pseudo_location(resolver *self, const char *name);

#endif
