/* A module as the planner reads it: its bytes by address, and its functions. Nothing in it is
 * trusted. */
#ifndef CORE_HOOKS_MODULE_FILE_H
#define CORE_HOOKS_MODULE_FILE_H

#include <gelf.h>
#include <yprof/support/array.h>

#include "protocol/hook_plans.h"
#include "symbols/elf_file.h"

typedef struct module_file {
    elf_file file;
    char *copy;     /* of the process's memory, where the file is gone */
    bool is_public; /* the host found it without the process's help */
    bool is_program;
    const uint8_t *bytes;
    size_t size;
    YPROF_ARRAY(GElf_Phdr) segments; /* those that are loaded */
    uint64_t start, end;
    const char *soname;
    uint64_t dynamic_symbols, dynamic_symbols_end, dynamic_names;
} module_file;

/* The higher one is preferred among definitions of one name. */
typedef enum symbol_rank { RANK_STATIC, RANK_HIDDEN, RANK_GLOBAL, RANK_EXPORTED } symbol_rank;

typedef struct module_function {
    uint64_t address, size;
    symbol_rank rank;
} module_function;

typedef void function_visit_fn(void *context, const char *name, const module_function *function);

/* Close it even after a failure. */
bool module_file_open(module_file *self, pid_t pid, const plan_request *request, const char *path);
void module_file_close(module_file *self);

/* The bytes from this address to the end of its segment; NULL and 0 if there are none. */
const uint8_t *module_bytes(const module_file *self, uint64_t address, size_t *size);
/* As find_texts, among its constants. */
uint32_t module_find_constants(const module_file *self, const char *const *texts, size_t count);

/* A function may be visited twice. */
void module_visit_functions(const module_file *self, function_visit_fn *visit, void *context);
/* The same for the module's separate debug file. False if there is none. */
bool module_visit_debug_functions(const module_file *self, const char *path,
                                  function_visit_fn *visit, void *context);

#endif
