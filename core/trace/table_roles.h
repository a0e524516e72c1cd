/* What a table is: the roles that its sources declared, completed from its name and columns. */
#ifndef CORE_TRACE_TABLE_ROLES_H
#define CORE_TRACE_TABLE_ROLES_H

#include "trace/format.h"
#include "trace/names.h"

/* The one table that may have this role, or NULL if any may. */
const char *role_table_name(yprof_table_role role);

/* Describes a table with every role filled in, and flags its value and label in `columns`. */
yprof_table_info describe_table(yprof_names *names, const role_row *declared, yprof_column *columns,
                                size_t column_count);

#endif
