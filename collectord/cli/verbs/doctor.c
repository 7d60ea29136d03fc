#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "collectord/base/proc.h"
#include "collectord/cli/check_lines.h"
#include "collectord/cli/probe.h"
#include "collectord/cli/service.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/model/amounts.h"
#include "config/config.h"
#include "shm/format/segment.h"

static const char help[] =
    "Usage: afterlog doctor\n"
    "\n"
    "Checks this node as you meet it, then crashes a small program and reads its incident back.\n"
    "Each fault is printed with its remedy, and makes the status 1. The crash reaches the "
    "journal,\n"
    "the metrics and on_incident like any other. Its incident is deleted afterwards.\n";

#define START_THE_SERVICE \
    "systemctl enable --now afterlog.service; in a container, bind /run/afterlog in"

static bool check_settings(void) {
    static struct config config;
    char buffer[2 * PATH_MAX];
    struct text error = text_over(buffer, sizeof buffer);
    int result = config_load(&config, NULL, &error);
    if (result == -EACCES)
        return found_well("settings", "not checked: %s", error.data);
    if (result < 0)
        return check_failed("settings", "fix that line; the collector will not start with it", "%s",
                            error.data);
    return found_well("settings", "%s",
                      access(DEFAULT_CONFIG, F_OK) == 0 ? DEFAULT_CONFIG : "no " DEFAULT_CONFIG);
}

static const char *socket_remedy(int error) {
    switch (error) {
    case -EACCES:
    case -EPIPE:
        return "a collector that root did not start serves only its own user, and each user only "
               "up to max_clients_per_user";
    case -ETIMEDOUT:
    case -EAGAIN:
        return "it is stopped, wedged or failing to start: see `journalctl -u afterlog`, and "
               "restart it";
    case -EBADMSG:
        return "systemctl restart afterlog.service";
    default:
        return getenv("AFTERLOG_SOCKET")
                   ? "start a collector on that socket, or unset AFTERLOG_SOCKET"
                   : START_THE_SERVICE;
    }
}

static bool check_socket(struct status *status) {
    int result = service_status(service_socket_path(), status);
    if (result < 0)
        return check_failed("socket", socket_remedy(result), "no collector answers at %s: %s",
                            service_socket_path(), service_error_text(result));
    if (status->reload_failed)
        return check_failed("socket", "afterlog-collectord --check-config, then reload again",
                            "the collector answers, but refused its last reload");
    return found_well("socket", "collector %s answers at %s", status->version,
                      service_socket_path());
}

static bool check_shared_memory(void) {
    static const char consequence[] =
        "records then have no name, and are lost if no collector holds them";
    struct statfs space;
    if (statfs(SEGMENT_DIRECTORY, &space) < 0 || access(SEGMENT_DIRECTORY, W_OK | X_OK) < 0)
        return check_failed(SEGMENT_DIRECTORY, "mount a tmpfs there, with mode 1777", "%s; %s",
                            strerror(errno), consequence);
    if (space.f_type != TMPFS_MAGIC)
        return check_failed(SEGMENT_DIRECTORY, "mount a tmpfs there, with mode 1777",
                            "it is no tmpfs, so the collector refuses its files");
    char size[AMOUNT_TEXT_SIZE];
    uint64_t free_bytes = space.f_bavail * (uint64_t)space.f_bsize;
    if (space.f_blocks && free_bytes < SEGMENT_HEADROOM)
        return check_failed(
            SEGMENT_DIRECTORY,
            "delete files there, or enlarge it: mount -o remount,size=..., or Docker's --shm-size",
            "only %s is free; %s", size_text(free_bytes, size), consequence);
    return found_well(SEGMENT_DIRECTORY, "%s free",
                      space.f_blocks ? size_text(free_bytes, size) : "all memory");
}

static bool check_ptrace_policy(void) {
    char text[16];
    if (!read_text(text, sizeof text, "/proc/sys/kernel/yama/ptrace_scope"))
        return found_well("ptrace", "this kernel has no Yama");
    long scope = strtol(text, NULL, 10);
    if (scope <= 1)
        return found_well("ptrace", "kernel.yama.ptrace_scope is %ld", scope);
    return check_failed("ptrace",
                        scope == 2 ? "sysctl kernel.yama.ptrace_scope=1"
                                   : "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and reboot",
                        "kernel.yama.ptrace_scope is %ld, so only the failing thread gets a stack",
                        scope);
}

static bool check_store(const struct status *status) {
    const struct store_status *store = &status->store;
    uint64_t keep_free = status->retention.keep_free;
    uint64_t free_bytes = (uint64_t)store->free_bytes.value;
    char sizes[2][AMOUNT_TEXT_SIZE];
    if (*store->error)
        return check_failed("store", STORE_REMEDY, "%s cannot be read or pruned: %s", store->dir,
                            store->error);
    if (store->free_bytes.known && free_bytes < keep_free)
        return check_failed("store", "free some space there, or lower [retention] keep_free",
                            "%s has %s free, and keep_free is %s", store->dir,
                            size_text(free_bytes, sizes[0]), size_text(keep_free, sizes[1]));
    return found_well("store", "%s, with %lu %s in %s", store->dir, store->incidents,
                      store->incidents == 1 ? "incident" : "incidents",
                      size_text(store->bytes, sizes[0]));
}

int verb_doctor(int argc, char **argv) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = next_option(argc, argv, ":h", options);
    if (option != -1)
        return option == 'h' ? fputs(help, stdout) < 0 : EXIT_USAGE;
    if (!expect_no_arguments(argv + optind))
        return EXIT_USAGE;
    /* So that the status has the free space as it is now. */
    service_report_change();
    auto_status struct status status = {0};
    bool is_well = check_settings();
    is_well &= check_socket(&status);
    is_well &= check_shared_memory();
    is_well &= check_ptrace_policy();
    if (status.stored) {
        is_well &= check_store(&status);
        is_well &= probe_collector(&status);
    }
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
