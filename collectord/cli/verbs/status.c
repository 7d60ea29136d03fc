#include "collectord/model/status.h"
#include "collectord/base/diagnostics.h"
#include "collectord/cli/json_output.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/service.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/times.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/model/amounts.h"

static const char help[] =
    "Usage: afterlog status [--json]\n"
    "\n"
    "Shows the node's collector: its clients, memory, store, and what it has lost since it "
    "started.\n"
    "Root also sees each user's share. The status is 1 if no collector answers.\n"
    "\n"
    "      --json          one object\n";

#define LABEL_WIDTH 11

static void begin_line(struct screen *screen, const char *label) {
    screen_put(screen, STYLE_STRONG, label);
    screen_pad_to(screen, LABEL_WIDTH);
}

static void put_size(struct screen *screen, const char *before, uint64_t bytes, const char *after) {
    char size[AMOUNT_TEXT_SIZE];
    screen_printf(screen, STYLE_PLAIN, "%s%s%s", before, size_text(bytes, size), after);
}

static void put_counts(struct screen *screen, const char *label, const char *joiner,
                       const struct counts *counts) {
    begin_line(screen, label);
    for (const struct count *each = counts->items; each < counts->items + counts->length; each++)
        if (each->value)
            screen_printf(screen, STYLE_PLAIN, "%s%lu %s%s",
                          screen->column > LABEL_WIDTH ? ", " : "", each->value, joiner,
                          each->name);
    screen_put(screen, STYLE_PLAIN, screen->column > LABEL_WIDTH ? "" : "none");
    screen_end_line(screen);
}

static void put_collector(struct screen *screen, const struct status *status) {
    char started[LOCAL_TIME_SIZE];
    begin_line(screen, "Collector");
    screen_printf(screen, STYLE_PLAIN, "%s, pid %lu, on %s since %s", status->version, status->pid,
                  status->socket, local_time_text(status->started_ns, started));
    screen_end_line(screen);
    begin_line(screen, "Clients");
    screen_printf(screen, STYLE_PLAIN, "%lu", status->clients);
    screen_end_line(screen);
    begin_line(screen, "Memory");
    put_size(screen, "", status->memory_bytes, " of its own");
    put_size(screen, ", ", status->shared_memory_bytes, " of the clients' shared memory");
    screen_end_line(screen);
}

static void put_store(struct screen *screen, const struct store_status *store,
                      const struct retention_status *limits) {
    begin_line(screen, "Store");
    screen_printf(screen, STYLE_PLAIN, "%s, %s when full", store->dir, limits->when_full);
    screen_end_line(screen);
    begin_line(screen, "");
    screen_printf(screen, STYLE_PLAIN, "%lu", store->incidents);
    if (limits->max_incidents)
        screen_printf(screen, STYLE_PLAIN, " of %lu", limits->max_incidents);
    put_size(screen, " incidents, ", store->bytes, "");
    if (limits->max_size)
        put_size(screen, " of ", limits->max_size, "");
    if (store->free_bytes.known)
        put_size(screen, "; ", (uint64_t)store->free_bytes.value, " free");
    if (limits->keep_free)
        put_size(screen, ", keeping ", limits->keep_free, "");
    screen_end_line(screen);
}

/* Faults of the hardware or that need a reset one by one, and the rest as a sum. */
static void put_gpu_faults(struct screen *screen, const struct status *status) {
    uint64_t others = 0;
    for (size_t i = 0; i < status->gpu_fault_count; i++) {
        const struct gpu_fault_status *each = &status->gpu_faults[i];
        bool is_hardware = strcmp(each->blame, "hardware") == 0;
        bool needs_admin =
            strcmp(each->recovery, "reset") == 0 || strcmp(each->recovery, "reboot") == 0;
        if (!is_hardware && !needs_admin) {
            others += each->count;
            continue;
        }
        begin_line(screen, "GPU");
        screen_printf(screen, STYLE_ALARM, "%sfault on %s, %s: %lu", is_hardware ? "hardware " : "",
                      each->device, each->code, each->count);
        if (needs_admin)
            screen_printf(screen, STYLE_PLAIN, "; it needs a %s", each->recovery);
        screen_end_line(screen);
    }
    if (!others)
        return;
    begin_line(screen, "GPU");
    screen_printf(screen, STYLE_PLAIN, "faults that do not point at the hardware: %lu", others);
    screen_end_line(screen);
}

static void put_problem(struct screen *screen, uint64_t count, const char *text) {
    if (!count)
        return;
    begin_line(screen, "Problem");
    screen_printf(screen, STYLE_WARNING, "%s: %lu", text, count);
    screen_end_line(screen);
}

static void put_alarm(struct screen *screen, const char *text, const char *detail) {
    begin_line(screen, "Problem");
    screen_printf(screen, STYLE_ALARM, "%s%s", text, detail);
    screen_end_line(screen);
}

static void put_problems(struct screen *screen, const struct status *status) {
    const struct counts *hooks = &status->on_incident;
    put_problem(screen, status->unsaved, "ended processes that wait for the store");
    put_problem(screen, status->store_failures, "failed writes");
    put_problem(screen, status->worker_deaths, "workers that died");
    put_problem(screen, status->kernel_log_overruns, "gaps in the kernel log");
    put_problem(screen,
                counts_get(hooks, "failed") + counts_get(hooks, "timed_out") +
                    counts_get(hooks, "skipped"),
                "on_incident failed, timed out or was skipped");
    if (*status->store.error)
        put_alarm(screen, "the store cannot be pruned: ", status->store.error);
    if (status->reload_failed)
        put_alarm(screen, "the last reload was refused; see `afterlog-collectord --check-config`",
                  "");
}

static void put_users(struct screen *screen, const struct user_status *users, size_t count) {
    if (!count)
        return;
    screen_begin_section(screen);
    screen_printf(screen, STYLE_STRONG, "%10s %8s %10s %9s %8s", "UID", "CLIENTS", "INCIDENTS",
                  "SIZE", "REFUSED");
    screen_end_line(screen);
    for (const struct user_status *user = users; user < users + count; user++) {
        char size[AMOUNT_TEXT_SIZE];
        screen_printf(screen, STYLE_PLAIN, "%10lu %8lu %10lu %9s %8lu", user->uid, user->clients,
                      user->incidents, size_text(user->bytes, size), user->refused);
        if (*user->error)
            screen_printf(screen, STYLE_ALARM, "  cannot store: %s", user->error);
        screen_end_line(screen);
    }
}

static void print_status(const struct status *status) {
    struct screen screen = screen_on(stdout);
    put_collector(&screen, status);
    put_store(&screen, &status->store, &status->retention);
    put_counts(&screen, "Saved", "", &status->saved);
    put_counts(&screen, "Deleted", "for ", &status->deleted);
    put_counts(&screen, "Refused", "for ", &status->refused);
    put_gpu_faults(&screen, status);
    put_problems(&screen, status);
    put_users(&screen, status->users, status->user_count);
}

int verb_status(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, OPTION_JSON}, {"help", no_argument, NULL, 'h'}, {0}};
    bool json = false;
    for (int option; (option = next_option(argc, argv, ":h", options)) != -1; json = true)
        if (option != OPTION_JSON)
            return option == 'h' ? fputs(help, stdout) < 0 : EXIT_USAGE;
    if (!expect_no_arguments(argv + optind))
        return EXIT_USAGE;
    auto_status struct status status = {0};
    int result = service_status(service_socket_path(), &status);
    if (result < 0)
        complain("no collector answers at %s: %s; see `afterlog doctor`", service_socket_path(),
                 service_error_text(result));
    else if (json)
        print_json(status.stored);
    else
        print_status(&status);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
