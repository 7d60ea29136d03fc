#include "collectord/worker/live_modules.h"

#include <fcntl.h>
#include <sys/param.h>

#include "collectord/base/files.h"
#include "shm/base/elf_image.h"

#define DELETED_SUFFIX " (deleted)"
/* A crashing process waits while these are copied. */
#define COPIES_SIZE_MAX ((size_t)8 << 20)
#define PARTS_MAX 24
#define DYNAMIC_ENTRIES_MAX 96

/* As linkers lay them out. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr parts[PARTS_MAX];
};

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
void live_read_mappings(const struct live_process *process, pid_t tid, struct snapshot *snapshot) {
    int fd = open_task_file(process->pid, tid, "maps", O_RDONLY);
    auto_fclose FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    auto_free char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        struct mapping *mapping = array_push(snapshot->mappings, snapshot->mapping_count);
        char *next;
        mapping->start = strtoull(line, &next, 16);
        mapping->end = strtoull(next + 1, &next, 16);
        mapping->readable = next[1] == 'r';
        mapping->executable = next[3] == 'x';
        mapping->offset = strtoull(next + 5, &next, 16);
        next += strcspn(next, "/[");
        const char *deleted = strstr(next, DELETED_SUFFIX "\n");
        mapping->is_deleted = deleted;
        mapping->path = xstrndup(next, deleted ? (size_t)(deleted - next) : strcspn(next, "\n"));
    }
}

/* The loader adds the load address to these entries. Truncating a file discards even such changed
 * pages. */
static bool is_unrelocated(struct live_process *process, const struct module *module,
                           const Elf64_Phdr *dynamic) {
    Elf64_Dyn entries[DYNAMIC_ENTRIES_MAX];
    size_t count = min_size(dynamic->p_memsz / sizeof *entries, ARRAY_SIZE(entries));
    if (!(dynamic->p_flags & PF_W) ||
        !live_process_read(process, module->image.bias + dynamic->p_vaddr, entries,
                           count * sizeof *entries))
        return false;
    for (size_t i = 0; i < count; i++)
        if (entries[i].d_tag == DT_STRTAB)
            return entries[i].d_un.d_ptr < module->image.bias;
    return false;
}

/* What is loaded has the unwind data and the exported names, but no sections. */
static void copy_image(struct live_process *process, struct module *module, struct headers *headers,
                       size_t *room) {
    const Elf64_Phdr *end = headers->parts + headers->file.e_phnum;
    size_t size = sizeof *headers;
    for (const Elf64_Phdr *part = headers->parts; part < end; part++) {
        if (part->p_type != PT_LOAD)
            continue;
        if (part->p_offset > *room || part->p_filesz > *room - part->p_offset)
            return;
        size = MAX(size, part->p_offset + part->p_filesz);
    }
    *room -= min_size(size, *room);
    module->copy = xcalloc(1, module->copy_size = size);
    for (const Elf64_Phdr *part = headers->parts; part < end; part++)
        if (part->p_type == PT_LOAD)
            live_process_read(process, module->image.bias + part->p_vaddr,
                              module->copy + part->p_offset, part->p_filesz);
    headers->file.e_shoff = headers->file.e_shnum = headers->file.e_shstrndx = 0;
    memcpy(module->copy, &headers->file, sizeof headers->file);
}

static void add_module(struct live_process *process, struct snapshot *snapshot,
                       const struct mapping *mapping, const char *executable, size_t *room) {
    struct module_entry image;
    if (!elf_image_describe(live_process_read, process, mapping->start, &image))
        return;
    struct module *module = snapshot_add_module(
        snapshot, (struct module){.image = image,
                                  .path = xstrdup(mapping->path),
                                  .is_executable = strcmp(mapping->path, executable) == 0});
    bool has_faulted = snapshot->thread_count && snapshot->threads->faulting;
    struct headers headers;
    if (!(has_faulted || mapping->is_deleted) ||
        !live_process_read(process, mapping->start, &headers, sizeof headers) ||
        headers.file.e_phoff != sizeof headers.file || headers.file.e_phnum > PARTS_MAX)
        return;
    if (mapping->is_deleted && !module->is_executable)
        copy_image(process, module, &headers, room);
    for (size_t i = 0; !mapping->is_deleted && i < headers.file.e_phnum; i++)
        if (headers.parts[i].p_type == PT_DYNAMIC)
            module->is_unrelocated = is_unrelocated(process, module, &headers.parts[i]);
}

void live_list_modules(struct live_process *process, pid_t tid, struct snapshot *snapshot) {
    pid_t pid = process->pid;
    snapshot->root_fd = open_task_file(pid, tid, "root", O_PATH);
    snapshot->executable_fd = open_task_file(pid, tid, "exe", O_RDONLY);
    auto_free char *link = string_printf("/proc/%d/task/%d/exe", pid, tid);
    char executable[PATH_MAX] = "";
    if (readlink(link, executable, sizeof executable - 1) < 0)
        return; /* the process has died, so keep the evidence's modules */
    char *deleted = strstr(executable, DELETED_SUFFIX);
    if (deleted)
        *deleted = '\0';

    snapshot_clear_modules(snapshot);
    /* Only files with code in them are read, so that no device's memory is touched. */
    const struct mapping *first_page = NULL;
    size_t room = COPIES_SIZE_MAX;
    for (const struct mapping *mapping = snapshot->mappings;
         mapping < snapshot->mappings + snapshot->mapping_count; mapping++) {
        if (mapping->offset == 0 && *mapping->path &&
            !(first_page && strcmp(first_page->path, mapping->path) == 0 &&
              first_page->end == mapping->start))
            first_page = mapping;
        if (mapping->executable && first_page && strcmp(first_page->path, mapping->path) == 0) {
            add_module(process, snapshot, first_page, executable, &room);
            first_page = NULL;
        }
    }
}
