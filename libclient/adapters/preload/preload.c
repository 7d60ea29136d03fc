#include "libclient/adapters/preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

#include "libclient/adapters/preload/early_signals.h"
#include "libclient/adapters/preload/error_pattern.h"
#include "libclient/adapters/preload/inheritance.h"
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/output.h"
#include "libclient/adapters/preload/python_stdout.h"
#include "libclient/adapters/preload/role.h"
#include "libclient/adapters/preload/streams.h"
#include "libclient/core/adapter.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/cpython/python.h"
#include "libclient/include/afterlog.h"
#include "shm/base/util.h"
#include "shm/format/names.h"

bool preload_is_on;
bool preload_skips_stdout;
bool preload_has_threads;

bool adapter_allows_start(void) {
    early_signals_leave_all();
    return !role_is_afterlog();
}

/* What a batch script starts last may find its parent gone, and so seem to be a rank. */
static bool is_child_of_batch_script(void) {
    int32_t script = rank_parse(variable("SLURM_TASK_PID"));
    return strcmp(settings.place.launch.step, "batch") == 0 && script > 0 && script != getpid() &&
           !variable("AFTERLOG_RANK");
}

static bool is_rank(void) {
    return (role_is_rank() && !is_child_of_batch_script()) || role_is_mpi_program();
}

enum process_role adapter_role(void) {
    return role_is_linked()    ? ROLE_LINKED
           : role_is_command() ? ROLE_COMMAND
           : is_rank()         ? ROLE_RANK
                               : ROLE_HELPER;
}

/* Never called in a program that exports a static copy of the client, which starts in our place. */
void adapter_start(void) {
    output_start();
    preload_skips_stdout = role_is_filter();
    preload_is_on = true;
    inheritance_start();
    python_start(python_watch_stdout);
    if (segment_header() && sigismember(&settings.fatal_signals, SIGSEGV))
        segment_header()->flags |= SEGMENT_FLAG_KEEPS_SIGNALS;
}

/* A libpython that was loaded late comes here as it starts, before it imports anything. */
char *wrap_setlocale(int category, const char *locale) WRAPPER(setlocale);
char *wrap_setlocale(int category, const char *locale) {
    static const void *last_caller;
    const void *caller = __builtin_return_address(0);
    if (category == LC_CTYPE && preload_is_on && !py.minor &&
        caller != load_relaxed(&last_caller)) {
        store_relaxed(&last_caller, caller);
        python_start(python_watch_stdout);
    }
    return NEXT(setlocale)(category, locale);
}

bool preload_start_early(void) {
    static bool is_tried;
    if (load_relaxed(&is_tried) || !swap_if(&is_tried, false, true))
        return false;
    int saved_errno = errno;
    /* Through an exported name, as our constructor does. */
    afterlog_get_level(AFTERLOG_THRESHOLD_RECORD);
    errno = saved_errno;
    return preload_is_on;
}

void adapter_add_last_words(int signal) {
    if (!preload_is_on)
        return;
    if (signal)
        error_pattern_stop();
    flood_refill();
    streams_catch_up();
    output_finish();
    if (signal == SIGABRT)
        output_add_abort_message();
}

int adapter_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return NEXT(sigaction)(number, action, old);
}

/* Not dladdr(), whose lock may be held for ever when a child of fork crashes and makes its segment.
 */
static bool is_in_executable(const void *address) {
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    uintptr_t offset = (uintptr_t)address - _r_debug.r_map->l_addr;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
        if (segments[i].p_type == PT_LOAD && offset - segments[i].p_vaddr < segments[i].p_memsz)
            return true;
    return false;
}

/* A static copy that the program does not export shows itself only by making its segment. */
static void retire_if_segment(const char *name, const void *caller) {
    if (preload_is_on && name && segment_name_is_valid(path_base(name)) &&
        is_in_executable(caller)) {
        preload_is_on = false;
        process_retire();
    }
}

int wrap_shm_open(const char *name, int flags, mode_t mode) WRAPPER(shm_open);
int wrap_shm_open(const char *name, int flags, mode_t mode) {
    retire_if_segment(name, __builtin_return_address(0));
    return NEXT(shm_open)(name, flags, mode);
}

int wrap_memfd_create(const char *name, unsigned flags) WRAPPER(memfd_create);
int wrap_memfd_create(const char *name, unsigned flags) {
    retire_if_segment(name, __builtin_return_address(0));
    return NEXT(memfd_create)(name, flags);
}

/* AddressSanitizer would refuse to run behind a preloaded library. A program's own options win. */
const char *asan_options(void) WRAPPER(__asan_default_options);
const char *asan_options(void) {
    return "verify_asan_link_order=0";
}
