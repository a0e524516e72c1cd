/* The thread that reads files and looks addresses up, in the order asked. */
#ifndef CORE_SYMBOLS_WORKER_H
#define CORE_SYMBOLS_WORKER_H

#include "symbols/binary.h"

typedef struct worker worker;

typedef enum job_kind { JOB_LOAD, JOB_EXPORTS, JOB_DESCRIBE, JOB_UNLOAD } job_kind;

typedef struct job {
    job_kind kind;
    binary *target;
    union {
        elf_file *file; /* the worker closes and frees it */
        struct {
            void *bytes; /* the worker frees them */
            size_t size;
        } exports;
        struct {
            code_place place;
            uint32_t location;
        } describe;
    };
} job;

worker *worker_new(void);
/* Jobs that have not begun are dropped. */
void worker_free(worker *self);

void worker_add(worker *self, job next);

/* As resolver_collect and resolver_cancel. */
bool worker_collect(worker *self, yprof_names *names, int64_t timeout);
void worker_cancel(worker *self);

#endif
