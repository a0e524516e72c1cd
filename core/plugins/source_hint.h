/* Tells the user which source records what a trace lacks. */
#ifndef CORE_PLUGINS_SOURCE_HINT_H
#define CORE_PLUGINS_SOURCE_HINT_H

#include "query/query.h"

/* It loads every installed plugin, so it is only for error messages. */
source_hint_fn installed_source_hint;

#endif
