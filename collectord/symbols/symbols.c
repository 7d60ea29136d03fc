#include "collectord/symbols/symbols.h"

#include <dwarf.h>
#include <libiberty/demangle.h>

#include "collectord/base/memory.h"

#define SCOPE_DEPTH_MAX 128

struct place {
    const char *file;
    int line;
};

struct scopes {
    Dwarf_Die functions[SCOPE_DEPTH_MAX]; /* outermost first */
    size_t count;
};

enum code {
    CODE_KEPT,
    CODE_DISCARDED, /* by the linker, which leaves it described at address 0, over real code */
};

static bool covers(Dwarf_Die *die, Dwarf_Addr address, enum code code) {
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (address >= start && address < end && (start == 0) == (code == CODE_DISCARDED))
            return true;
    return false;
}

static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit) {
    if (dwarf_addrdie(dwarf, address, unit) && covers(unit, address, CODE_KEPT))
        return true;
    /* clang writes no .debug_aranges, which is all that libdw looks in. */
    for (Dwarf_CU *next = NULL; dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0;)
        if (covers(unit, address, CODE_KEPT))
            return true;
    return false;
}

static bool may_hold_functions(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
}

/*
 * dwarf_getscopes() gives up on link-time optimization and on functions that are declared inside
 * others, as lambdas and Fortran's contained procedures are.
 */
/* NOLINTNEXTLINE(misc-no-recursion): SCOPE_DEPTH_MAX deep */
static bool find_scopes(Dwarf_Die *parent, Dwarf_Addr address, size_t depth,
                        struct scopes *scopes) {
    Dwarf_Die child;
    if (depth == SCOPE_DEPTH_MAX || dwarf_child(parent, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_function && covers(&child, address, CODE_DISCARDED))
            continue;
        if (is_function && covers(&child, address, CODE_KEPT)) {
            scopes->functions[scopes->count++] = child;
            find_scopes(&child, address, depth + 1, scopes);
            return true;
        }
        if (may_hold_functions(tag) && find_scopes(&child, address, depth + 1, scopes))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *die_text(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word die_number(Dwarf_Die *die, unsigned name, Dwarf_Word missing) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : missing;
}

/* Without a symbol's version, or the suffix of a compiler's clone. NULL if it is not mangled. */
static char *demangle(const char *symbol) {
    auto_free char *bare = symbol ? xstrndup(symbol, strcspn(symbol, "@.")) : NULL;
    return bare ? cplus_demangle(bare, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_AUTO) : NULL;
}

static char *function_name(Dwarf_Die *function, const char *symbol) {
    char *name = NULL;
    if (function && !(name = demangle(die_text(function, DW_AT_linkage_name))))
        name = demangle(die_text(function, DW_AT_MIPS_linkage_name));
    if (!name)
        name = demangle(symbol);
    if (!name && function && die_text(function, DW_AT_name))
        name = xstrdup(die_text(function, DW_AT_name));
    return name || !symbol ? name : xstrndup(symbol, strcspn(symbol, "@."));
}

static struct place call_place(Dwarf_Die *inlined) {
    Dwarf_Die unit;
    Dwarf_Files *files;
    struct place place = {.line = (int)die_number(inlined, DW_AT_call_line, 0)};
    if (dwarf_diecu(inlined, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0)
        place.file =
            dwarf_filesrc(files, die_number(inlined, DW_AT_call_file, SIZE_MAX), NULL, NULL);
    return place;
}

static void add_frame(struct frame_list *list, Dwarf_Die *function, const char *symbol,
                      struct place place, const char *directory) {
    auto_free char *name = function_name(function, symbol);
    bool relative = place.file && place.file[0] != '/' && directory && directory[0] == '/';
    auto_free char *file =
        place.file ? concat(relative ? directory : "", relative ? "/" : "", place.file, NULL)
                   : NULL;
    struct stack_frame *frame = frame_list_insert(list, list->count);
    frame->function = stored_text(name);
    frame->file = stored_text(file);
    frame->line = place.line > 0 ? place.line : 0;
    frame->inlined = function && dwarf_tag(function) == DW_TAG_inlined_subroutine;
}

/* libdw offers the nearest symbol below, which in stripped code is some other function. */
static const char *symbol_holding(Dwfl_Module *module, uint64_t address) {
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        module ? dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL) : NULL;
    return name && offset < symbol.st_size ? name : NULL;
}

static void hide_variables(Elf *elf) {
    static const char *const unused[] = {".debug_loc", ".debug_mac", ".debug_pub"};
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) < 0)
        return;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        for (size_t i = 0; name && i < ARRAY_SIZE(unused); i++)
            if (starts_with(name, unused[i]) && header.sh_type != SHT_NOBITS) {
                header.sh_type = SHT_NOBITS;
                gelf_update_shdr(section, &header);
            }
    }
}

/*
 * libdw inflates every section at once, and a fifth of that tells only of variables and macros. The
 * file with the symbols is the one with the debug data, and is a private copy.
 */
static Dwarf *open_dwarf(Dwfl_Module *module, Dwarf_Addr *bias) {
    GElf_Sym symbol;
    Elf *elf = NULL;
    if (dwfl_module_getsym_info(module, 1, &symbol, &(GElf_Addr){0}, NULL, &elf, NULL))
        hide_variables(elf);
    return dwfl_module_getdwarf(module, bias);
}

struct frame_list symbols_at(Dwfl *dwfl, uint64_t address) {
    Dwfl_Module *module = dwfl ? dwfl_addrmodule(dwfl, address) : NULL;
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = module ? open_dwarf(module, &bias) : NULL;
    struct scopes scopes = {.count = 0};
    struct place place = {0};
    const char *directory = NULL;
    Dwarf_Die unit;
    if (dwarf && find_unit(dwarf, address - bias, &unit)) {
        directory = die_text(&unit, DW_AT_comp_dir);
        /* libdw merges the lines of discarded code with the real ones, past telling apart. */
        Dwarf_Line *line = covers(&unit, address - bias, CODE_DISCARDED)
                               ? NULL
                               : dwarf_getsrc_die(&unit, address - bias);
        if (line && dwarf_lineno(line, &place.line) == 0)
            place.file = dwarf_linesrc(line, NULL, NULL);
        uint8_t type;
        Dwarf_Die split;
        bool is_split = dwarf_cu_info(unit.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
                        type == DW_UT_skeleton && split.cu;
        find_scopes(is_split ? &split : &unit, address - bias, 0, &scopes);
    }

    struct frame_list frames = {0};
    for (; scopes.count > 1 &&
           dwarf_tag(&scopes.functions[scopes.count - 1]) == DW_TAG_inlined_subroutine;
         scopes.count--) {
        add_frame(&frames, &scopes.functions[scopes.count - 1], NULL, place, directory);
        place = call_place(&scopes.functions[scopes.count - 1]);
    }
    add_frame(&frames, scopes.count ? &scopes.functions[scopes.count - 1] : NULL,
              symbol_holding(module, address), place, directory);
    return frames;
}
