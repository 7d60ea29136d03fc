/*
 * Stands in front of each function under both its names. Fortran's bindings and profilers call the
 * PMPI_ one, so a profiler may come before us or after.
 *
 * The symbols have a hidden version. The loader binds a program's calls to them, but dlsym() does
 * not find them, so a program that looks for MPI is not misled.
 */
#include <stdio.h>
#include <unistd.h>

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/mpi/calls.h"
#include "libclient/core/imports.h"

#define EXIT_UNRESOLVED 127

__attribute__((cold)) static mpi_function *find_next(mpi_function **cached, const char *name) {
    mpi_function *function = lookup_next(name);
    if (!function) {
        dprintf(STDERR_FILENO, "symbol lookup error: undefined symbol: %s\n", name);
        _exit(EXIT_UNRESOLVED);
    }
    store_relaxed(cached, function);
    return function;
}

#define DEFINE_WRAPPER(symbol, interceptor)                                  \
    __attribute__((visibility("default"))) mpi_function wrap_##symbol;       \
    __asm__(".symver wrap_" #symbol ", " #symbol "@AFTERLOG_MPI");           \
    int wrap_##symbol(LIST_12(word)) {                                       \
        static mpi_function *next;                                           \
        return interceptor(load_relaxed(&next) ?: find_next(&next, #symbol), \
                           (const word[]){LIST_12()});                       \
    }
#define DEFINE_WRAPPERS(symbol, ...)                 \
    DEFINE_WRAPPER(MPI_##symbol, intercept_##symbol) \
    DEFINE_WRAPPER(PMPI_##symbol, intercept_##symbol)
EACH_FUNCTION(DEFINE_WRAPPERS)

/* A program may also look for MPI by a weak reference, which the loader has bound to us. */
__attribute__((constructor)) static void clear_weak_references(void) {
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        const uint32_t *hashes = object_table(object, DT_GNU_HASH);
        const Elf64_Sym *symbols = object_table(object, DT_SYMTAB);
        const char *names = object_table(object, DT_STRTAB);
        /* The undefined symbols come before those that are hashed. */
        for (uint32_t i = 1; hashes && i < hashes[1]; i++) {
            const char *name = names + symbols[i].st_name;
            if (ELF64_ST_BIND(symbols[i].st_info) == STB_WEAK &&
                starts_with(name + (*name == 'P'), "MPI_") && !lookup_first(name))
                imports_redirect(&(struct redirection){name, NULL}, 1);
        }
    }
}
