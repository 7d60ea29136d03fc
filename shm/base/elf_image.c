#include "shm/base/elf_image.h"

#include "shm/base/util.h"

#define PROGRAM_HEADERS_MAX 32
#define NOTES_SIZE_MAX 512

static void find_build_id(const char *notes, size_t size, size_t alignment,
                          struct module_entry *out) {
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        Elf64_Nhdr note;
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note;
        size_t content = round_up(name + note.n_namesz, alignment);
        if (content + note.n_descsz > size)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(notes + name, "GNU", 4) == 0 && note.n_descsz <= BUILD_ID_MAX) {
            memcpy(out->build_id, notes + content, note.n_descsz);
            out->build_id_size = note.n_descsz;
        }
        at = round_up(content + note.n_descsz, alignment);
    }
}

bool elf_image_describe(memory_reader *read, void *context, uint64_t address,
                        struct module_entry *out) {
    Elf64_Ehdr header;
    Elf64_Phdr parts[PROGRAM_HEADERS_MAX];
    if (!read(context, address, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof parts[0])
        return false;
    size_t count = min_size(header.e_phnum, ARRAY_SIZE(parts));
    if (!read(context, address + header.e_phoff, parts, count * sizeof parts[0]))
        return false;

    struct module_entry module = {.start = address};
    for (size_t i = 0; i < count; i++) {
        if (parts[i].p_type != PT_LOAD)
            continue;
        if (!module.end)
            module.bias = address - (parts[i].p_vaddr - parts[i].p_offset);
        module.end = module.bias + parts[i].p_vaddr + parts[i].p_memsz;
    }
    for (size_t i = 0; i < count && !module.build_id_size; i++) {
        char notes[NOTES_SIZE_MAX];
        size_t size = min_size(parts[i].p_filesz, sizeof notes);
        if (parts[i].p_type == PT_NOTE &&
            read(context, module.bias + parts[i].p_vaddr, notes, size))
            find_build_id(notes, size, parts[i].p_align == 8 ? 8 : 4, &module);
    }
    if (module.end <= module.start)
        return false;
    *out = module;
    return true;
}
