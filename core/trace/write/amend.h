/* Writes a copy of a stored trace with more names. No stored row changes: the new ones are added
 * through the journal. */
#ifndef CORE_TRACE_WRITE_AMEND_H
#define CORE_TRACE_WRITE_AMEND_H

#include "trace/names.h"
#include "trace/store.h"

/* `names` were read from `from`, which has a journal and nobody writes. Their strings from
 * `stored_strings` on are new, as is all that they have `described`. `to` has just been created. */
bool amend_names(store from, store to, const yprof_names *names, size_t stored_strings,
                 yprof_error *error);

#endif
