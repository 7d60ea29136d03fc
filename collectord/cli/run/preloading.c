#include "collectord/cli/run/preloading.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/xattr.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/installation.h"
#include "shm/base/machine.h"
#include "shm/format/names.h"
#include "shm/job/job_output.h"

/* What the loader splits LD_PRELOAD at, with no way to quote. */
#define SEPARATORS " :"
#define MPI_ADAPTER "libafterlog-mpi.so"

/* The program's path as execvp() would find it, or NULL. */
static char *find_program(const char *name) {
    if (strchr(name, '/'))
        return xstrdup(name);
    const char *search = getenv("PATH");
    auto_free char *folders = xstrdup(search ? search : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *path = concat(*folder ? folder : ".", "/", name, NULL);
        struct stat status;
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
        free(path);
    }
    return NULL;
}

static bool gains_privilege(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 &&
           (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
            ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
            (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0));
}

enum linkage {
    LINKAGE_USUAL,
    LINKAGE_STATIC,
    LINKAGE_FOREIGN,
    LINKAGE_OTHER_LIBC,
    LINKAGE_ASAN_OPTIONS, /* it has default options for AddressSanitizer, which displace ours */
};

/* Another dynamic loader cannot link our library, and would not start the program. */
static bool names_other_loader(int fd, const GElf_Phdr *segment) {
    char path[PATH_MAX] = "";
    return pread(fd, path, min_size(segment->p_filesz, sizeof path - 1), (off_t)segment->p_offset) >
               0 &&
           (starts_with(path_base(path), "ld-musl") || starts_with(path_base(path), "ld-uClibc"));
}

static bool exports(Elf *elf, const char *name) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        Elf_Data *symbols = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM
                                ? elf_getdata(section, NULL)
                                : NULL;
        GElf_Sym symbol;
        for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
            const char *found = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (found && symbol.st_shndx != SHN_UNDEF && strcmp(found, name) == 0)
                return true;
        }
    }
    return false;
}

static enum linkage linkage_of(const char *path) {
    auto_close int fd = open_regular(AT_FDCWD, path, O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    enum linkage linkage = LINKAGE_USUAL;
    if (elf && gelf_getehdr(elf, &header)) {
        linkage = LINKAGE_STATIC;
        GElf_Phdr segment;
        for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
            if (segment.p_type == PT_INTERP)
                linkage = header.e_machine != MACHINE              ? LINKAGE_FOREIGN
                          : names_other_loader(fd, &segment)       ? LINKAGE_OTHER_LIBC
                          : exports(elf, "__asan_default_options") ? LINKAGE_ASAN_OPTIONS
                                                                   : LINKAGE_USUAL;
    }
    elf_end(elf);
    return linkage;
}

/* AddressSanitizer would refuse to run behind a preloaded library. */
static void allow_preloading_in_asan(void) {
    const char *others = getenv("ASAN_OPTIONS");
    auto_free char *all = concat("verify_asan_link_order=0", others ? ":" : "", others, NULL);
    setenv("ASAN_OPTIONS", all, true);
}

static void add_to_preloads(const char *library) {
    const char *others = getenv("LD_PRELOAD");
    if (others && strstr(others, path_base(library)))
        return;
    /* Our library goes last, since sanitizers and allocators must be first. */
    auto_free char *all = others && *others ? concat(others, ":", library, NULL) : xstrdup(library);
    setenv("LD_PRELOAD", all, true);
}

/* Returns NULL, or why the program's own process will not have the library. */
static const char *prepare(const char *program) {
    auto_free char *link = installed_path(PRELOAD_NAME);
    auto_free char *library = realpath(link, NULL);
    auto_free char *path = find_program(program);
    enum linkage linkage = path ? linkage_of(path) : LINKAGE_USUAL;
    if (!library)
        return "this installation lacks " PRELOAD_NAME;
    if (strpbrk(library, SEPARATORS))
        return "LD_PRELOAD cannot hold the blank or colon in the path of " PRELOAD_NAME;
    if (linkage == LINKAGE_FOREIGN)
        return "it is for another architecture";
    if (linkage == LINKAGE_OTHER_LIBC)
        return "it uses another C library";
    if (linkage == LINKAGE_ASAN_OPTIONS)
        allow_preloading_in_asan();
    add_to_preloads(library);
    char output[JOB_OUTPUT_LENGTH + 1];
    job_output_format(output, 0);
    setenv(JOB_OUTPUT_VARIABLE, output, true);
    if (path && gains_privilege(path))
        return "it is set-id";
    return linkage == LINKAGE_STATIC ? "it is statically linked" : NULL;
}

bool preloading_prepare(const char *program, bool quiet) {
    const char *obstacle = prepare(program);
    if (obstacle && !quiet)
        complain("cannot record the output of %s, nor its crashes unless it was built with "
                 "libafterlog: %s",
                 program, obstacle);
    return !obstacle;
}

bool preloading_add_mpi(void) {
    auto_free char *link = installed_path(MPI_ADAPTER);
    auto_free char *path = realpath(link, NULL);
    if (!path || strpbrk(path, SEPARATORS))
        return false;
    add_to_preloads(path);
    return true;
}
