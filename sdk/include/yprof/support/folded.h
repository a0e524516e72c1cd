/* Stacks as text, "outer;...;inner": function names alone, inlined ones included. In a name, ";"
 * becomes ":" and the space before a final number "_", which flamegraph.pl would misread. */
#ifndef YPROF_SUPPORT_FOLDED_H
#define YPROF_SUPPORT_FOLDED_H

#include <yprof/support/intern.h>
#include <yprof/support/rows.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct yprof_fold {
    uint32_t stack;
    size_t end;    /* of its text */
    uint64_t hash; /* of its text */
} yprof_fold;

/* For the stacks of one trace. A zeroed one is ready. */
typedef struct yprof_folder {
    yprof_buffer text; /* of the latest stack */
    uint64_t hash;     /* of that text */

    YPROF_ARRAY(yprof_fold) folds; /* the latest stack and its callers, outermost first */
    YPROF_ARRAY(uint32_t) pending;
    yprof_interner names;
    YPROF_ARRAY(uint32_t) lists; /* each location's names, outermost first, and an end mark */
    yprof_map list_of;           /* by location: where its list starts, + 1 */
} yprof_folder;

/* Sets `text` and `hash`. Costs only the frames that the stack does not share with the last one. */
void yprof_fold_stack(yprof_folder *self, const yprof_host *host, yprof_names *names,
                      yprof_cell stack);
void yprof_folder_release(yprof_folder *self);

#ifdef __cplusplus
}
#endif

#endif
