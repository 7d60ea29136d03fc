#include "libclient/core/imports.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/base/util.h"

#if defined(__x86_64__)
#define IS_FUNCTION_SLOT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_FUNCTION_SLOT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#endif

struct request {
    const struct redirection *redirections;
    size_t count;
    bool stops_at_first;
    const void *inside; /* the only object to change holds this address, unless it is NULL */
    uint64_t found;     /* a bit for each of the first redirections that had a slot */
    bool is_inverted;   /* all objects but that one are changed */
};

static int has_prefix(struct dl_phdr_info *object, size_t size, void *prefix) {
    (void)size;
    return starts_with(path_base(object->dlpi_name), prefix);
}

bool imports_include(const char *prefix) {
    return dl_iterate_phdr(has_prefix, (void *)prefix);
}

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *object, uint32_t type) {
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == type)
            return &object->dlpi_phdr[i];
    return NULL;
}

static uint64_t dynamic_value(const struct dl_phdr_info *object, int64_t tag) {
    const Elf64_Phdr *segment = find_segment(object, PT_DYNAMIC);
    const Elf64_Dyn *entry = segment ? (const void *)(object->dlpi_addr + segment->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc has added the load address, unless the section is read-only. */
static const void *dynamic_address(const struct dl_phdr_info *object, int64_t tag) {
    uint64_t value = dynamic_value(object, tag);
    return (const void *)(value && value < object->dlpi_addr ? value + object->dlpi_addr : value);
}

/* The loader has made the whole pages of the PT_GNU_RELRO segment read-only. */
static bool write_slot(const struct dl_phdr_info *object, uintptr_t slot, void *function) {
    const Elf64_Phdr *relro = find_segment(object, PT_GNU_RELRO);
    size_t page_size = (size_t)getpagesize();
    uintptr_t page = slot / page_size * page_size;
    uintptr_t start = relro ? object->dlpi_addr + relro->p_vaddr : 0;
    bool is_protected =
        relro && page + page_size > start && page + page_size <= start + relro->p_memsz;
    if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) < 0)
        return false;
    store_relaxed((void **)slot, function);
    if (is_protected)
        mprotect((void *)page, page_size, PROT_READ);
    return true;
}

static bool holds(const struct dl_phdr_info *object, const void *address) {
    for (const Elf64_Phdr *each = object->dlpi_phdr; each < object->dlpi_phdr + object->dlpi_phnum;
         each++)
        if (each->p_type == PT_LOAD &&
            (uintptr_t)address - object->dlpi_addr - each->p_vaddr < each->p_memsz)
            return true;
    return false;
}

static void redirect_table(const struct dl_phdr_info *object, struct request *request,
                           int64_t table_tag, int64_t size_tag, size_t skipped) {
    const Elf64_Rela *table = dynamic_address(object, table_tag);
    const Elf64_Sym *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    size_t count = table && symbols && names ? dynamic_value(object, size_tag) / sizeof *table : 0;
    for (size_t i = skipped; i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        /* Such an executable's stub stands for the function everywhere, and would lead back to us.
         */
        bool is_stub = symbol->st_shndx == SHN_UNDEF && symbol->st_value;
        if (!IS_FUNCTION_SLOT(ELF64_R_TYPE(table[i].r_info)) || is_stub)
            continue;
        for (size_t j = 0; j < request->count; j++)
            if (strcmp(names + symbol->st_name, request->redirections[j].name) == 0 &&
                write_slot(object, object->dlpi_addr + table[i].r_offset,
                           request->redirections[j].function))
                request->found |= UINT64_C(1) << j % 64;
    }
}

static int redirect_object(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct request *request = context;
    if (request->inside && holds(object, request->inside) == request->is_inverted)
        return false;
    redirect_table(object, request, DT_JMPREL, DT_PLTRELSZ, 0);
    redirect_table(object, request, DT_RELA, DT_RELASZ, dynamic_value(object, DT_RELACOUNT));
    return request->stops_at_first;
}

void imports_redirect(const struct redirection *redirections, size_t count) {
    dl_iterate_phdr(redirect_object, &(struct request){redirections, count, .inside = NULL});
}

void imports_redirect_others(const void *address, const struct redirection *redirections,
                             size_t count) {
    dl_iterate_phdr(redirect_object,
                    &(struct request){redirections, count, .inside = address, .is_inverted = true});
}

void imports_redirect_executable(const struct redirection *redirections, size_t count) {
    dl_iterate_phdr(redirect_object,
                    &(struct request){redirections, count, .stops_at_first = true});
}

bool imports_redirect_object(const void *address, const struct redirection *redirections,
                             size_t count) {
    struct request request = {redirections, count, true, .inside = address};
    dl_iterate_phdr(redirect_object, &request);
    return (size_t)__builtin_popcountll(request.found) == count;
}

struct slot_change {
    void **slot;
    void *function;
    bool is_done;
};

static int write_if_held(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct slot_change *change = context;
    if (!holds(object, change->slot))
        return false;
    change->is_done = write_slot(object, (uintptr_t)change->slot, change->function);
    return true;
}

bool imports_write_slot(void **slot, void *function) {
    struct slot_change change = {slot, function, false};
    dl_iterate_phdr(write_if_held, &change);
    return change.is_done;
}
