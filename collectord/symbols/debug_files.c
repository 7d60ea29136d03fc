#include "collectord/symbols/debug_files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"

#define BUILD_ID_LENGTH_MAX 128

/* Takes `fd` over. *build_id is NULL if the file has none, and is the caller's. */
static Dwfl *open_file(int fd, const char *path, char **build_id) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    Dwfl *dwfl = fd < 0 ? NULL : dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl ? dwfl_report_elf(dwfl, path, path, fd, 0, true) : NULL;
    *build_id = NULL;
    if (!module) {
        close_fd(&fd);
        dwfl_end(dwfl);
        return NULL;
    }
    dwfl_report_end(dwfl, NULL, NULL);
    const unsigned char *bytes;
    int size = dwfl_module_build_id(module, &bytes, &(GElf_Addr){0});
    *build_id = size > 0 ? xmalloc(2 * (size_t)size + 1) : NULL;
    for (size_t i = 0; *build_id && i < (size_t)size; i++)
        sprintf(*build_id + 2 * i, "%02x", bytes[i]);
    return dwfl;
}

static bool has_lines(Dwfl *dwfl) {
    return dwfl && dwfl_nextcu(dwfl, NULL, &(Dwarf_Addr){0});
}

/* Of two files for one id, that with lines is kept, or else the first. */
static void offer(Dwfl **kept, Dwfl *dwfl) {
    bool is_better = !*kept || (!has_lines(*kept) && has_lines(dwfl));
    dwfl_end(is_better ? *kept : dwfl);
    *kept = is_better ? dwfl : *kept;
}

static Dwfl **slot_of(struct debug_files *files, const char *build_id) {
    size_t number = string_index_add(&files->ids, build_id);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a list of pointers */
    return number < files->count ? &files->found[number] : array_push(files->found, files->count);
}

char *debug_files_add(struct debug_files *files, const char *path, const char **problem) {
    int fd = open_regular(AT_FDCWD, path, O_RDONLY);
    char *build_id;
    Dwfl *dwfl = open_file(fd, path, &build_id);
    *problem = fd < 0 && fd != -EINVAL ? strerror(-fd)
               : !dwfl                 ? "it is no program, library or debug file"
                                       : "it has no build id; link with -Wl,--build-id";
    if (build_id)
        offer(slot_of(files, build_id), dwfl);
    else
        dwfl_end(dwfl);
    return build_id;
}

static void try_file(Dwfl **kept, int fd, const char *path, const char *wanted) {
    auto_free char *build_id = NULL;
    Dwfl *dwfl = open_file(fd, path, &build_id);
    if (build_id && strcmp(build_id, wanted) == 0)
        offer(kept, dwfl);
    else
        dwfl_end(dwfl);
}

/* Loaded only now, since with curl and TLS it would slow every start of the command. */
static void ask_servers(struct debug_files *files, Dwfl **kept, const char *build_id) {
    static const char *const questions[] = {"debuginfod_find_debuginfo",
                                            "debuginfod_find_executable"};
    static void *library;
    static void *client;
    if (!library && !(library = dlopen("libdebuginfod.so.1", RTLD_NOW))) {
        complain("DEBUGINFOD_URLS is set, but %s", dlerror());
        files->has_given_up = true;
        return;
    }
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    client = client ? client : begin();
    for (size_t i = 0; client && i < ARRAY_SIZE(questions) && !has_lines(*kept); i++) {
        int (*find)(void *, const char *, int, char **) = dlsym(library, questions[i]);
        auto_free char *path = NULL;
        int fd = find(client, build_id, 0, &path);
        if (fd >= 0) {
            try_file(kept, fd, path, build_id);
        } else if (fd != -ENOENT) {
            /* Each further module would wait as long again. */
            complain("debuginfod does not answer (%s), so frames may lack lines", strerror(-fd));
            files->has_given_up = true;
            return;
        }
    }
}

Dwfl *debug_files_find(struct debug_files *files, const char *build_id, const char *module) {
    size_t length = strspn(build_id, "0123456789abcdef");
    if (build_id[length] || length <= 2 || length > BUILD_ID_LENGTH_MAX)
        return NULL;
    bool is_known = string_index_find(&files->ids, build_id, NULL);
    Dwfl **kept = slot_of(files, build_id);
    if (is_known)
        return *kept;
    auto_free char *installed =
        string_printf("/usr/lib/debug/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    if (files->searches_machine)
        try_file(kept, open_regular(AT_FDCWD, installed, O_RDONLY), installed, build_id);
    if (files->searches_machine && !has_lines(*kept))
        try_file(kept, open_regular(AT_FDCWD, module, O_RDONLY), module, build_id);
    if (!has_lines(*kept) && !files->has_given_up && *(getenv("DEBUGINFOD_URLS") ?: ""))
        ask_servers(files, kept, build_id);
    return *kept;
}

void debug_files_done(struct debug_files *files) {
    for (size_t i = 0; i < files->count; i++)
        dwfl_end(files->found[i]);
    free(files->found);
    string_index_done(&files->ids);
    *files = (struct debug_files){0};
}
