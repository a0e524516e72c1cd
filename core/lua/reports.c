#include "lua/reports.h"

#include "lua/calls.h"
#include "lua/query_binding.h"

static const yprof_query *query_field(lua_State *L, const char *key)
{
    lua_getfield(L, -1, key);
    const yprof_query *query = binding_to_query(L, lua_gettop(L));
    lua_pop(L, 1);
    return query;
}

static int64_t integer_or_zero(lua_State *L, const char *key)
{
    lua_getfield(L, -1, key);
    const int64_t value = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

static yprof_section_kind kind_named(const char *name)
{
    static const char *const names[] = {
        [YPROF_SECTION_TEXT] = "text",     [YPROF_SECTION_VALUE] = "value",
        [YPROF_SECTION_TABLE] = "table",   [YPROF_SECTION_HISTOGRAM] = "histogram",
        [YPROF_SECTION_SERIES] = "series", [YPROF_SECTION_FLAME] = "flame",
        [YPROF_SECTION_CHECK] = "check",
    };
    size_t kind = YPROF_COUNT(names) - 1;
    while (kind > 0 && strcmp(names[kind], name) != 0)
        kind--;
    return (yprof_section_kind)kind;
}

static const yprof_section *read_section(lua_State *L)
{
    yprof_section *section = YPROF_NEW(yprof_section, 1);
    *section = (yprof_section){
        .kind = kind_named(text_field(L, "kind")),
        .key = text_field(L, "key"),
        .title = text_field(L, "title"),
        .text = text_field(L, "text"),
        .ok = flag_field(L, "ok"),
        .detail = flag_field(L, "detail"),
        .group = text_field(L, "group"),
        .style = text_field(L, "style"),
        .rows = query_field(L, "rows"),
        .inverted = query_field(L, "inverted"),
        .omitted = query_field(L, "omitted"),
        .facts = query_field(L, "facts"),
        .optional = integer_or_zero(L, "optional"),
        .of = text_field(L, "of"),
        .command = text_field(L, "command"),
        .name_totals = query_field(L, "name_totals"),
        .moments = query_field(L, "moments"),
        .cells = query_field(L, "cells"),
    };
    return section;
}

static const yprof_report *read_report(lua_State *L)
{
    YPROF_ARRAY(const yprof_section *) sections = {0};
    for (int i = 1; push_item(L, "sections", i); i++, lua_pop(L, 1))
        YPROF_PUSH(&sections, read_section(L));
    yprof_report *report = YPROF_NEW(yprof_report, 1);
    *report = (yprof_report){sizeof *report, text_field(L, "name"), text_field(L, "summary"),
                             sections.items, sections.count,        sizeof(yprof_section)};
    return report;
}

void reports_run(report_set *self, script *from, dataset *data, bool interactive)
{
    *self = (report_set){0};
    lua_State *L = script_state(from);
    binding_push_trace(L, data);
    lua_pushboolean(L, interactive);
    yprof_error error;
    if (!call_driver(L, "run", 2, 1, &error)) {
        YPROF_PUSH(&self->errors, yprof_copy(error.text));
        return;
    }
    for (int i = 1; push_item(L, "reports", i); i++, lua_pop(L, 1))
        YPROF_PUSH(&self->list, read_report(L));
    for (int i = 1; push_item(L, "errors", i); i++, lua_pop(L, 1))
        YPROF_PUSH(&self->errors, yprof_copy(lua_tostring(L, -1)));
}

void reports_release(report_set *self, script *from)
{
    YPROF_EACH (report, &self->list) {
        for (size_t i = 0; i < (*report)->section_count; i++)
            free((void *)(*report)->sections[i]);
        free((void *)(*report)->sections);
        free((void *)*report);
    }
    YPROF_RELEASE(&self->list);
    string_list_release(&self->errors);
    /* A snapshot that lingered would keep a growing store from reusing its pages. */
    lua_State *L = script_state(from);
    lua_settop(L, 0);
    lua_gc(L, LUA_GCCOLLECT);
}
