#include "collectord/symbols/module_files.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "shm/base/clock.h"

/* Newer than some distributions' headers: Linux 5.6. */
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#define RESOLVE_INSIDE_ROOT 0x10

/* libdw's callbacks carry one pointer, the module's. A process unwinds one snapshot. */
static const struct snapshot *current;

/* Symbolic links resolve as they do for the process. Returns a descriptor or a negative errno. */
static int open_in_root(int root_fd, const char *path) {
    const uint64_t how[] = {O_PATH | O_CLOEXEC, 0, RESOLVE_INSIDE_ROOT};
    auto_close int handle = (int)syscall(SYS_openat2, root_fd, path, how, sizeof how);
    if (handle < 0)
        return errno == ENOENT ? -ENOENT
                               : open_regular(root_fd, path + strspn(path, "/"), O_RDONLY);
    auto_free char *by_number = string_printf("/proc/self/fd/%d", handle);
    return open_regular(AT_FDCWD, by_number, O_RDONLY);
}

static bool has_build_id(Elf *elf, const struct module_entry *image) {
    const void *build_id;
    return elf && image->build_id_size &&
           dwelf_elf_gnu_build_id(elf, &build_id) == (ssize_t)image->build_id_size &&
           memcmp(build_id, image->build_id, image->build_id_size) == 0;
}

static bool predates_process(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && timespec_ns(status.st_ctim) <= current->started_ns;
}

/* Takes `fd` over. */
static int accept_file(int fd, const struct module *module, bool is_known_to_match, Elf **out) {
    if (fd < 0)
        return -1;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf &&
        (is_known_to_match || (module->image.build_id_size ? has_build_id(elf, &module->image)
                                                           : predates_process(fd)))) {
        *out = elf;
        return fd;
    }
    elf_end(elf);
    close(fd);
    return -1;
}

/* Our vDSO is the same image as the process's, since the kernel is the same. */
static Elf *own_vdso(const struct module *module) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    Elf *elf = elf_memory(xmemdup(header, size, size), size);
    return has_build_id(elf, &module->image) ? elf : NULL;
}

static int find_elf(Dwfl_Module *unused, void **user, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf) {
    (void)unused;
    (void)name;
    (void)base;
    const struct module *module = *user;
    if (module->path[0] != '/') {
        *elf = own_vdso(module);
        return -1;
    }
    int fd = module->is_executable && current->executable_fd >= 0
                 ? accept_file(dup(current->executable_fd), module, true, elf)
                 : -1;
    if (fd < 0 && current->root_fd >= 0)
        fd = accept_file(open_in_root(current->root_fd, module->path), module, false, elf);
    if (fd < 0)
        fd = accept_file(open_regular(AT_FDCWD, module->path, O_RDONLY), module, false, elf);
    if (fd < 0 && module->copy)
        *elf = elf_memory(module->copy, module->copy_size);
    /* Given a name and no descriptor, libdw would open the file after all. */
    if (fd >= 0)
        *file_name = xstrdup(module->path);
    return fd;
}

static char *debug_folders;

/* Among the process's files first, then among ours. libdw checks the build id either way. */
static int find_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                           const char *file_name, const char *link, GElf_Word link_crc,
                           char **found) {
    int fd = -1;
    if (current->root_fd >= 0) {
        auto_free char *root = string_printf("/proc/self/fd/%d", current->root_fd);
        auto_free char *inside = file_name ? concat(root, file_name, NULL) : NULL;
        debug_folders = concat(":.debug:", root, "/usr/lib/debug", NULL);
        fd = dwfl_standard_find_debuginfo(module, user, name, base, inside, link, link_crc, found);
        free(debug_folders);
        debug_folders = NULL;
    }
    return fd >= 0 ? fd
                   : dwfl_standard_find_debuginfo(module, user, name, base, file_name, link,
                                                  link_crc, found);
}

Dwfl *module_files_begin(const struct snapshot *snapshot) {
    static const Dwfl_Callbacks callbacks = {
        .find_elf = find_elf, .find_debuginfo = find_debug_file, .debuginfo_path = &debug_folders};
    /* The collector makes no network connection. */
    unsetenv("DEBUGINFOD_URLS");
    current = snapshot;
    Dwfl *dwfl = dwfl_begin(&callbacks);
    for (size_t i = 0; dwfl && i < snapshot->module_count; i++) {
        struct module *module = &snapshot->modules[i];
        Dwfl_Module *reported =
            dwfl_report_module(dwfl, module->path, module->image.start, module->image.end);
        void **user;
        if (reported && dwfl_module_info(reported, &user, NULL, NULL, NULL, NULL, NULL, NULL))
            *user = module;
    }
    if (dwfl)
        dwfl_report_end(dwfl, NULL, NULL);
    return dwfl;
}
