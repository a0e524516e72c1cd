#include "symbols/scopes.h"

#include <dwarf.h>

/* Deeper nesting, or a longer chain of references, means a damaged file. */
enum { MAX_NESTING = 64 };

void scopes_release(scopes *self)
{
    YPROF_RELEASE(&self->all);
    yprof_map_release(&self->parents);
    yprof_map_release(&self->lambdas);
    YPROF_EACH (index, &self->functions)
        ranges_release(index);
    YPROF_RELEASE(&self->functions);
    yprof_map_release(&self->units);
    YPROF_EACH (index, &self->blocks)
        ranges_release(index);
    YPROF_RELEASE(&self->blocks);
    yprof_map_release(&self->entered);
}

bool add_die_ranges(range_index *index, Dwarf_Die *die, size_t value)
{
    const size_t before = index->ranges.count;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        ranges_add(index, start, end, value);
    return index->ranges.count > before;
}

static bool is_type(int tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static size_t add_scope(scopes *self, Dwarf_Die *die, size_t parent)
{
    if (parent && !dwarf_hasattr(die, DW_AT_linkage_name))
        *yprof_map_slot(&self->parents, (uintptr_t)die->addr) = parent;
    YPROF_PUSH(&self->all, {*die, parent});
    return self->all.count;
}

static bool is_call_operator(const char *name)
{
    return name && strncmp(name, "operator()", strlen("operator()")) == 0;
}

/* Takes a type as in nested_die, once its members are read. Numbers, unlike lines, stay the same
 * from build to build. */
static void number_if_lambda(scopes *self, size_t type)
{
    nested_die *all = self->all.items;
    const size_t parent = all[type - 1].parent;
    if (!parent || dwarf_hasattr(&all[type - 1].die, DW_AT_name))
        return;
    for (size_t member = type; member < self->all.count; member++) {
        if (all[member].parent == type && is_call_operator(dwarf_diename(&all[member].die))) {
            *yprof_map_slot(&self->lambdas, (uintptr_t)all[type - 1].die.addr) =
                ++all[parent - 1].lambdas;
            return;
        }
    }
}

static void read_children(scopes *self, range_index *functions, Dwarf_Die *die, size_t parent,
                          int depth)
{
    Dwarf_Die child;
    for (int end = depth == MAX_NESTING || dwarf_child(die, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_module) {
            read_children(self, functions, &child, parent, depth + 1);
        } else if (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration) &&
                   dwarf_hasattr(&child, DW_AT_linkage_name)) {
            continue;
        } else if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || is_type(tag)) {
            const size_t added = add_scope(self, &child, parent);
            if (tag == DW_TAG_subprogram)
                add_die_ranges(functions, &child, added - 1);
            read_children(self, functions, &child, added, depth + 1);
            if (is_type(tag))
                number_if_lambda(self, added);
        }
    }
}

static range_index *read_unit(scopes *self, Dwarf_Die *unit)
{
    uint64_t *known = yprof_map_slot(&self->units, (uintptr_t)unit->addr);
    if (!*known) {
        range_index functions = {0};
        read_children(self, &functions, unit, 0, 0);
        YPROF_PUSH(&self->functions, functions);
        *known = self->functions.count;
    }
    return &self->functions.items[*known - 1];
}

bool scopes_function_at(scopes *self, Dwarf_Die *unit, uint64_t address, Dwarf_Die *function)
{
    const code_range *range = ranges_find(read_unit(self, unit), address);
    if (range)
        *function = self->all.items[range->value].die;
    return range != NULL;
}

/* Generated code inlines many thousands of calls into one function, so they are read only once. */
static range_index *read_blocks(scopes *self, Dwarf_Die *scope)
{
    uint64_t *known = yprof_map_slot(&self->entered, (uintptr_t)scope->addr);
    if (!*known) {
        range_index blocks = {0};
        Dwarf_Die child;
        for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
            const int tag = dwarf_tag(&child);
            if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
                add_die_ranges(&blocks, &child, self->all.count))
                add_scope(self, &child, 0);
        }
        YPROF_PUSH(&self->blocks, blocks);
        *known = self->blocks.count;
    }
    return &self->blocks.items[*known - 1];
}

bool scopes_enter(scopes *self, Dwarf_Die *scope, uint64_t address)
{
    if (!dwarf_haschildren(scope))
        return false;
    range_index *blocks = read_blocks(self, scope);
    size_t first = SIZE_MAX; /* in the file, where siblings overlap */
    for (const code_range *range = ranges_find(blocks, address); range;
         range = ranges_next(blocks, range, address))
        first = YPROF_MIN(first, range->value);
    if (first != SIZE_MAX)
        *scope = self->all.items[first].die;
    return first != SIZE_MAX;
}

/* Inlined copies and definitions lie outside the scope that a function was declared in. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    for (int hops = 0; hops < MAX_NESTING; hops++) {
        Dwarf_Die next;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &next))
            break;
        die = next;
    }
    return die;
}

bool scopes_same_function(const Dwarf_Die *one, const Dwarf_Die *other)
{
    return declaration_of(*one).addr == declaration_of(*other).addr;
}

static bool find_parent(scopes *self, Dwarf_Die *die)
{
    Dwarf_Die declared = declaration_of(*die);
    Dwarf_Die unit;
    if (dwarf_diecu(&declared, &unit, NULL, NULL))
        read_unit(self, &unit);
    const uint64_t parent = yprof_map_get(&self->parents, (uintptr_t)declared.addr);
    if (parent)
        *die = self->all.items[parent - 1].die;
    return parent != 0;
}

static const char *mangled_name(Dwarf_Die *die)
{
    const char *name = text_attribute(die, DW_AT_linkage_name);
    if (!name)
        name = text_attribute(die, DW_AT_MIPS_linkage_name);
    return name && is_mangled(name) && dwarf_tag(die) != DW_TAG_namespace &&
                   !is_type(dwarf_tag(die))
               ? name
               : NULL;
}

static const char *plain_name(Dwarf_Die *die, const char *member)
{
    const char *name = text_attribute(die, DW_AT_name);
    if (name || !member)
        return name ? name : "";
    if (dwarf_tag(die) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return is_call_operator(member) ? "{lambda}" : "{unnamed type}";
}

/* GCC gives no linkage name to a function that is private to its file. */
void scopes_name(scopes *self, Dwarf_Die *function, text_buffer *text)
{
    const char *parts[MAX_NESTING];
    size_t numbers[MAX_NESTING];
    size_t count = 0;
    Dwarf_Die die = *function;
    const char *mangled = NULL;
    while (!(mangled = mangled_name(&die)) && count < MAX_NESTING) {
        parts[count] = plain_name(&die, count ? parts[count - 1] : NULL);
        numbers[count++] = yprof_map_get(&self->lambdas, (uintptr_t)die.addr);
        if (!find_parent(self, &die))
            break;
    }
    if (mangled)
        demangle(mangled, text);
    while (count-- > 0) {
        char numbered[sizeof "{lambda#18446744073709551615}"];
        snprintf(numbered, sizeof numbered, "{lambda#%zu}", numbers[count]);
        text_append(text, text->count ? "::" : "");
        text_append(text, numbers[count] > 1 ? numbered : parts[count]);
    }
}
