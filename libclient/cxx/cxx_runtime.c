#include "libclient/cxx/cxx_runtime.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>

#include "libclient/core/memory.h"
#include "shm/base/util.h"

#define BASE_IS_VIRTUAL 1
#define BASE_OFFSET_SHIFT 8
#define WHAT_SLOT 2 /* after the two destructors */

/* std::type_info. Its own dynamic type says which member of the union it has, if any. */
struct cxx_type {
    const struct cxx_type *const *vtable;
    const char *name;
    union {
        const struct cxx_type *only_base;
        struct {
            unsigned flags;
            unsigned base_count;
        };
    };
    struct {
        const struct cxx_type *type;
        long offset_and_flags;
    } bases[];
};

/* __cxa_exception, which the thrown object follows. */
struct header {
    const void *type;
    uint64_t functions_and_next[4];
    int handler_count;
    int handler_switch;
    uint64_t search_results[4];
    uint64_t class; /* seven letters, then 1 if it only refers to another exception */
    uint64_t unwinder[3];
};

static const struct runtime {
    uint64_t letters;
    size_t header_offset;
    int primary_offset; /* from the header: where one that refers to another has the object */
} runtimes[] = {
    {UINT64_C(0x474e5543432b2b), 0, 0},   /* "GNUCC++", libstdc++ */
    {UINT64_C(0x434c4e47432b2b), 16, -8}, /* "CLNGC++", libc++abi */
};

/* `address` is any word that might be the first of __cxa_eh_globals. */
static bool read_exception(uint64_t address, struct cxx_exception *out) {
    for (size_t i = 0; address && address % 16 == 0 && i < ARRAY_SIZE(runtimes); i++) {
        const char *start = (const char *)address + runtimes[i].header_offset;
        struct header header;
        if (memory_copy((uintptr_t)start, &header, sizeof header) != sizeof header ||
            header.class >> 8 != runtimes[i].letters || !header.handler_count)
            continue;
        out->object = header.class & 1 ? *(const char *const *)(start + runtimes[i].primary_offset)
                                       : start + sizeof header;
        out->type = ((const struct header *)out->object)[-1].type;
        return true;
    }
    return false;
}

static int search_thread_locals(struct dl_phdr_info *module, size_t size, void *out) {
    (void)size;
    size_t count = 0;
    for (size_t i = 0; module->dlpi_tls_data && i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS && module->dlpi_phdr[i].p_align >= 8)
            count = module->dlpi_phdr[i].p_memsz / sizeof(uint64_t);
    for (size_t i = 0; i < count; i++)
        if (read_exception(((const uint64_t *)module->dlpi_tls_data)[i], out))
            return 1;
    return 0;
}

/* libstdc++ keeps __cxa_eh_globals in a thread-local variable, and libc++abi behind a key. */
bool cxx_find_exception(struct cxx_exception *out) {
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
        uintptr_t globals = (uintptr_t)pthread_getspecific(key);
        uint64_t first;
        if (globals && memory_copy(globals, &first, sizeof first) == sizeof first &&
            read_exception(first, out))
            return true;
    }
    return dl_iterate_phdr(search_thread_locals, out);
}

const char *cxx_type_name(const struct cxx_type *type) {
    /* gcc marks the types of one source file with a star. */
    return type->name + (type->name[0] == '*');
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the class's ancestry */
static const char *as_std_exception(const struct cxx_type *type, const char *object) {
    if (strcmp(type->name, "St9exception") == 0)
        return object;
    const char *kind = type->vtable[-1]->name;
    /* libstdc++ derives the second from the first, for what its streams throw. */
    if (strcmp(kind, "N10__cxxabiv120__si_class_type_infoE") == 0 ||
        strcmp(kind, "St19__iosfail_type_info") == 0)
        return as_std_exception(type->only_base, object);
    bool has_bases = strcmp(kind, "N10__cxxabiv121__vmi_class_type_infoE") == 0;
    const char *found = NULL;
    for (unsigned i = 0; has_bases && object && !found && i < type->base_count; i++) {
        long offset = type->bases[i].offset_and_flags >> BASE_OFFSET_SHIFT;
        if (type->bases[i].offset_and_flags & BASE_IS_VIRTUAL)
            offset = *(const long *)(*(const char *const *)object + offset);
        found = as_std_exception(type->bases[i].type, object + offset);
    }
    return found;
}

const char *cxx_what(const struct cxx_exception *exception) {
    /* These string types begin with a pointer to their characters. The last two are libstdc++'s
     * std::string. */
    static const char *const strings[] = {"PKc", "Pc", "Ss",
                                          "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        if (strcmp(exception->type->name, strings[i]) == 0)
            return *(const char *const *)exception->object;
    typedef const char *method(const void *self);
    const char *base = as_std_exception(exception->type, exception->object);
    return base ? (*(method *const *const *)base)[WHAT_SLOT](base) : NULL;
}
