#include "libclient/core/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libclient/core/adapter.h"
#include "libclient/core/console.h"
#include "libclient/core/fork_mark.h"
#include "libclient/core/guard.h"
#include "libclient/core/leftovers.h"
#include "libclient/core/link.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/core/shm_space.h"
#include "libclient/core/thread.h"
#include "libclient/core/variables.h"
#include "libclient/cpython/interpreter.h"
#include "libclient/crash/attachments.h"
#include "libclient/crash/ending.h"
#include "libclient/crash/evidence.h"
#include "libclient/crash/signals.h"
#include "libclient/cxx/throws.h"
#include "libclient/log/annotations.h"
#include "libclient/log/coarse_clock.h"
#include "libclient/log/sites.h"
#include "libclient/trace/events.h"
#include "shm/base/util.h"

/* Before glibc 2.34 these are in libdl, which a program that loads no plug-in may lack. */
#pragma weak dladdr
#pragma weak dlsym

static bool started;
static bool forked;
static bool attach_failed;
static bool is_retired;
static pid_t known_pid;
static enum process_role role;

enum process_role process_role(void) {
    return role;
}

static struct segment_header *create_segment(bool is_named) {
    struct segment_header *header = segment_create(
        (forked ? SEGMENT_FLAG_FORKED : 0) | (role == ROLE_HELPER ? SEGMENT_FLAG_HELPER : 0),
        is_named);
    if (header && sites_inherit() && evidence_reserve_final())
        return header;
    segment_abandon();
    return NULL;
}

/* The caller holds the lock. */
static void attach(void) {
    /* A collector keeps a memfd alive, so a small /dev/shm can be left to the program. */
    bool is_named = shm_space_admits_segment() && !(shm_space_is_small() && link_open());
    struct segment_header *header = is_named ? create_segment(true) : NULL;
    if (!header)
        header = create_segment(false);
    /* A sandbox may deny memfds. */
    if (!header && !is_named && shm_space_admits_segment())
        header = create_segment(true);
    if (!header) {
        store_relaxed(&attach_failed, true);
        return;
    }
    segment_unmap_inherited();
    annotations_mirror(header);
    attachments_mirror(header);
    interpreter_mirror(header);
    variables_mirror();
    segment_publish();
    if (!link_connect())
        leftovers_trim();
}

void process_forget_parent(void) {
    if (!thread_is_forking() && !fork_mark_is_wiped())
        return;
    struct guard guard;
    guard_begin(&guard);
    fork_mark_set();
    known_pid = getpid();
    forked = true;
    role = role == ROLE_LINKED ? role : ROLE_HELPER;
    guard_forget_parent();
    link_forget_parent();
    link_allow_tracing();
    segment_forget_parent();
    threads_forget_parent();
    evidence_forget_parent();
    attachments_forget_parent();
    ending_forget_parent();
    throws_forget_parent();
    trace_forget_parent();
    coarse_clock_renew();
    guard_end(&guard);
}

static void afterlog_on_exit(int status, void *unused) {
    (void)unused;
    if (process_is_known())
        ending_by_exit(status & 0xff);
}

static bool has_one_thread(void) {
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
}

void process_start(void) {
    struct guard guard;
    /* The acquire pairs with the release below, and covers the settings. */
    if (load_acquire(&started) || !guard_lock(&guard))
        return;
    bool ours = !started && adapter_allows_start();
    attach_failed |= !started && !ours;
    if (ours) {
        known_pid = getpid();
        fork_mark_set();
        placement_read(&settings.place);
        role = adapter_role();
        console_start();
        settings_read();
        variables_select();
        threads_start();
        attach();
        /* Loaded late, we might undo what an MPI library has asked of Yama. */
        if (has_one_thread())
            link_allow_tracing();
        signals_install();
        pthread_atfork(thread_begin_fork, thread_end_fork, process_forget_parent);
        on_exit(afterlog_on_exit, NULL);
        at_quick_exit(ending_yield_to_failure);
        adapter_start();
    }
    store_release(&started, true);
    guard_unlock(&guard);
    if (ours)
        thread_get();
}

/* NULL unless it is loaded already. */
static void *open_loaded(const char *library, int flags) {
    /* By name, since a mere reference to dlopen() makes a fully static link warn. */
    __typeof__(dlopen) *load = dlsym ? (__typeof__(dlopen) *)dlsym(RTLD_DEFAULT, "dlopen") : NULL;
    return load ? load(library, RTLD_LAZY | RTLD_NOLOAD | flags) : NULL;
}

/* Handlers point into us, so a plug-in that holds the static library must never be unloaded. */
static void stay_loaded(void) {
    Dl_info self;
    if (dladdr && dladdr(&started, &self) && strcmp(self.dli_fname, program_invocation_name) != 0)
        open_loaded(self.dli_fname, RTLD_NODELETE);
}

static void find_coarse_clock(void) {
    Dl_info vdso;
    if (dladdr && dladdr((void *)getauxval(AT_SYSINFO_EHDR), &vdso))
        coarse_clock_start(open_loaded(vdso.dli_fname, 0));
}

/* In a static link this runs before the program's own constructors. */
__attribute__((constructor(101))) static void start_at_load(void) {
    int saved_errno = errno;
    /* Through an exported name: of two copies of the library, only the one that gets the calls
     * starts. */
    afterlog_get_level(AFTERLOG_THRESHOLD_RECORD);
    if (load_relaxed(&started)) {
        stay_loaded();
        find_coarse_clock();
    }
    errno = saved_errno;
}

struct segment_header *process_segment(void) {
    process_notice_fork();
    if (thread_is_forking() && !process_is_known())
        process_forget_parent();
    struct segment_header *header = segment_header();
    if (header)
        return header;
    process_start();
    struct guard guard;
    if (!load_relaxed(&attach_failed) && guard_lock(&guard)) {
        if (!segment_header() && !attach_failed)
            attach();
        guard_unlock(&guard);
    }
    return segment_header();
}

bool process_begin_tracing(void) {
    struct segment_header *header = process_segment();
    if (header && !(load_relaxed(&header->flags) & SEGMENT_FLAG_TRACED))
        store_relaxed(&header->flags,
                      (load_relaxed(&header->flags) & ~SEGMENT_FLAG_HELPER) | SEGMENT_FLAG_TRACED);
    return header;
}

void process_become_rank(void) {
    role = role == ROLE_HELPER ? ROLE_RANK : role;
}

bool process_is_known(void) {
    process_notice_fork();
    return getpid() == known_pid && !is_retired;
}

void process_retire(void) {
    afterlog_restore_signals();
    ending_ignore();
    is_retired = attach_failed = true;
}

void process_stay_detached(void) {
    guard_forget_parent();
    attach_failed = true;
}
