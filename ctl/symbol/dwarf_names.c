#include "symbol/dwarf_names.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/names.h"

enum { DEPTH_MAX = 32 }; /* damaged DWARF can refer in circles */

static const struct {
    const char *dwarf, *demangled;
} base_types[] = {
    {"long long unsigned int", "unsigned long long"}, {"long long int", "long long"},
    {"long unsigned int", "unsigned long"},           {"long int", "long"},
    {"short unsigned int", "unsigned short"},         {"short int", "short"},
};

static const char *entry_name(struct dwarf_names *names, Dwarf_Die *die);

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, name, &attribute), target);
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

/* Base types are respelled wherever they are, template arguments included. */
static const char *respelled(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(base_types); i++)
        for (const char *at; (at = strstr(name, base_types[i].dwarf));)
            name = intern_format("%.*s%s%s", (int)(at - name), name, base_types[i].demangled,
                                 at + strlen(base_types[i].dwarf));
    return intern(name);
}

/* Entries have no link to their parent, but lie in order, so the way down can be found. */
static bool find_parent(Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Off wanted = dwarf_dieoffset(die);
    Dwarf_Die holder, child, next;
    bool nested = false;
    if (!dwarf_diecu(die, &holder, NULL, NULL))
        return false;
    for (; dwarf_child(&holder, &child) == 0; holder = child) {
        while (dwarf_siblingof(&child, &next) == 0 && dwarf_dieoffset(&next) <= wanted)
            child = next;
        if (dwarf_dieoffset(&child) == wanted)
            return nested;
        if (dwarf_tag(&child) != DW_TAG_lexical_block) {
            *parent = child;
            nested = true;
        }
    }
    return false;
}

static const char *qualified(struct dwarf_names *names, Dwarf_Die *die, const char *name)
{
    Dwarf_Die parent;
    if (!find_parent(die, &parent))
        return respelled(name);
    return intern_format("%s::%s", entry_name(names, &parent), respelled(name));
}

static const char *target_name(struct dwarf_names *names, Dwarf_Die *die)
{
    Dwarf_Die type;
    return type_of(die, &type) ? entry_name(names, &type) : "void";
}

/* Appends to `list`. A method's hidden first parameter tells whether it is const. */
static const char *parameters(struct dwarf_names *names, Dwarf_Die *parent, const char *list,
                              bool *is_const)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_GNU_formal_parameter_pack)
            list = parameters(names, &die, list, is_const);
        if (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters)
            continue;
        const char *type = tag == DW_TAG_formal_parameter ? target_name(names, &die) : "...";
        size_t length = strlen(type) - (ends_with(type, " const") ? strlen(" const") : 0);
        if (dwarf_hasattr_integrate(&die, DW_AT_artificial))
            *is_const |= ends_with(intern_span(type, length), " const*");
        else
            list = intern_format("%s%s%.*s", list, list[0] ? ", " : "", (int)length, type);
    }
    return list;
}

static bool is_cplusplus(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static const char *function_name(struct dwarf_names *names, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!symbol)
        symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    if (symbol && symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R'))
        return name_tidy(symbol, strlen(symbol));
    Dwarf_Die declaration, parent;
    if (follow(die, DW_AT_abstract_origin, &declaration) ||
        follow(die, DW_AT_specification, &declaration))
        return entry_name(names, &declaration);

    const char *name = intern(dwarf_diename(die));
    bool has_c_linkage = dwarf_hasattr(die, DW_AT_external) && !strchr(name, '<');
    if (!name[0] || !is_cplusplus(die) || (has_c_linkage && !find_parent(die, &parent)))
        return name;
    bool is_const = false;
    const char *list = parameters(names, die, "", &is_const);
    return intern_format("%s(%s)%s", qualified(names, die, name), list, is_const ? " const" : "");
}

static const char *array_name(struct dwarf_names *names, Dwarf_Die *die)
{
    Dwarf_Die element;
    Dwarf_Word size = 0, element_size = 0;
    if (type_of(die, &element) && dwarf_aggregate_size(die, &size) == 0)
        dwarf_aggregate_size(&element, &element_size);
    unsigned count = element_size ? size / element_size : 0;
    return dwarf_hasattr(die, DW_AT_GNU_vector)
               ? intern_format("%s __vector(%u)", target_name(names, die), count)
               : intern_format("%s [%u]", target_name(names, die), count);
}

static const char *compose_name(struct dwarf_names *names, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    Dwarf_Die type;
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
        return function_name(names, die);
    case DW_TAG_namespace:
        return qualified(names, die, name ? name : "(anonymous namespace)");
    case DW_TAG_typedef:
        /* A typedef counts only as the name of a type that has no other. */
        if (name && type_of(die, &type) && dwarf_tag(&type) == DW_TAG_structure_type &&
            !dwarf_diename(&type))
            return qualified(names, die, name);
        return target_name(names, die);
    case DW_TAG_restrict_type:
        return target_name(names, die);
    case DW_TAG_const_type:
        return intern_format("%s const", target_name(names, die));
    case DW_TAG_volatile_type:
        return intern_format("%s volatile", target_name(names, die));
    case DW_TAG_pointer_type:
        return intern_format("%s*", target_name(names, die));
    case DW_TAG_reference_type:
        return intern_format("%s&", target_name(names, die));
    case DW_TAG_rvalue_reference_type:
        return intern_format("%s&&", target_name(names, die));
    case DW_TAG_array_type:
        return array_name(names, die);
    case DW_TAG_base_type:
        return respelled(name ? name : "?");
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        if (follow(die, DW_AT_specification, &type))
            return entry_name(names, &type);
        return qualified(names, die, name ? name : "{lambda}");
    default:
        return name ? qualified(names, die, name) : "?";
    }
}

static const char *entry_name(struct dwarf_names *names, Dwarf_Die *die)
{
    uint32_t id = id_map_get(&names->ids, (uintptr_t)die->addr);
    if (id < names->names.count)
        return names->names.items[id];
    if (names->depth == DEPTH_MAX)
        return intern("?");
    /* A placeholder ends the cycle where a lambda's type and its function name each other. */
    id = *id_map_slot(&names->ids, (uintptr_t)die->addr) = names->names.count;
    VECTOR_PUSH(names->names, intern(dwarf_diename(die)));
    names->depth++;
    const char *name = intern(compose_name(names, die));
    names->depth--;
    names->names.items[id] = name;
    return name;
}

const char *dwarf_function_name(struct dwarf_names *names, Dwarf_Die *function)
{
    return entry_name(names, function);
}

void dwarf_names_free(struct dwarf_names *names)
{
    id_map_free(&names->ids);
    free(names->names.items);
}
