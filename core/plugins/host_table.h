/* The functions of yprof/host.h, for a table that is the first member of an instance. */
#ifndef CORE_PLUGINS_HOST_TABLE_H
#define CORE_PLUGINS_HOST_TABLE_H

#include <yprof/host.h>

extern const yprof_host host_table;

#endif
