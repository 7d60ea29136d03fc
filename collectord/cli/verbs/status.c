#include "collectord/base/diagnostics.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/service.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/times.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/model/json_values.h"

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

static void put_size(struct screen *screen, const char *before, const json_t *object,
                     const char *key, const char *after) {
    char size[SIZE_TEXT_SIZE];
    if (member_is_set(object, key))
        screen_printf(screen, STYLE_PLAIN, "%s%s%s", before,
                      size_text((uint64_t)member_integer(object, key), size), after);
}

static void put_counts(struct screen *screen, const char *label, const char *joiner,
                       json_t *counts) {
    begin_line(screen, label);
    const char *key;
    const json_t *count;
    json_object_foreach (counts, key, count) {
        if (json_integer_value(count))
            screen_printf(screen, STYLE_PLAIN, "%s%lld %s%s",
                          screen->column > LABEL_WIDTH ? ", " : "", json_integer_value(count),
                          joiner, key);
    }
    screen_put(screen, STYLE_PLAIN, screen->column > LABEL_WIDTH ? "" : "none");
    screen_end_line(screen);
}

static void put_collector(struct screen *screen, const json_t *status) {
    char started[LOCAL_TIME_SIZE];
    begin_line(screen, "Collector");
    screen_printf(screen, STYLE_PLAIN, "%s, pid %lld, on %s since %s",
                  member_text(status, "version"), member_integer(status, "pid"),
                  member_text(status, "socket"),
                  time_as_local(member_text(status, "started"), started));
    screen_end_line(screen);
    begin_line(screen, "Clients");
    screen_printf(screen, STYLE_PLAIN, "%lld", member_integer(status, "clients"));
    screen_end_line(screen);
    begin_line(screen, "Memory");
    put_size(screen, "", status, "memory_bytes", " of its own");
    put_size(screen, ", ", status, "shared_memory_bytes", " of the clients' shared memory");
    screen_end_line(screen);
}

static void put_store(struct screen *screen, const json_t *store, const json_t *limits) {
    begin_line(screen, "Store");
    screen_printf(screen, STYLE_PLAIN, "%s, %s when full", member_text(store, "dir"),
                  member_text(limits, "when_full"));
    screen_end_line(screen);
    begin_line(screen, "");
    screen_printf(screen, STYLE_PLAIN, "%lld", member_integer(store, "incidents"));
    if (member_is_set(limits, "max_incidents"))
        screen_printf(screen, STYLE_PLAIN, " of %lld", member_integer(limits, "max_incidents"));
    put_size(screen, " incidents, ", store, "bytes", "");
    put_size(screen, " of ", limits, "max_size", "");
    put_size(screen, "; ", store, "free_bytes", " free");
    put_size(screen, ", keeping ", limits, "keep_free", "");
    screen_end_line(screen);
}

/* The hardware's one by one, and the rest as a sum. */
static void put_gpu_faults(struct screen *screen, const json_t *counts) {
    json_int_t others = 0;
    size_t index;
    const json_t *each;
    json_array_foreach (counts, index, each) {
        if (strcmp(member_text(each, "blame"), "hardware") != 0) {
            others += member_integer(each, "count");
            continue;
        }
        begin_line(screen, "GPU");
        screen_printf(screen, STYLE_ALARM, "hardware fault on %s, %s: %lld",
                      member_text(each, "device"), member_text(each, "code"),
                      member_integer(each, "count"));
        screen_end_line(screen);
    }
    if (!others)
        return;
    begin_line(screen, "GPU");
    screen_printf(screen, STYLE_PLAIN, "faults that do not point at the hardware: %lld", others);
    screen_end_line(screen);
}

static void put_problem(struct screen *screen, json_int_t count, const char *text) {
    if (!count)
        return;
    begin_line(screen, "Problem");
    screen_printf(screen, STYLE_WARNING, "%s: %lld", text, count);
    screen_end_line(screen);
}

static void put_problems(struct screen *screen, const json_t *status) {
    const json_t *hooks = json_object_get(status, "on_incident");
    put_problem(screen, member_integer(status, "unsaved"),
                "ended processes that wait for the store");
    put_problem(screen, member_integer(status, "store_failures"), "failed writes");
    put_problem(screen, member_integer(status, "worker_deaths"), "workers that died");
    put_problem(screen, member_integer(status, "kernel_log_overruns"), "gaps in the kernel log");
    put_problem(screen,
                member_integer(hooks, "failed") + member_integer(hooks, "timed_out") +
                    member_integer(hooks, "skipped"),
                "on_incident failed, timed out or was skipped");
    const char *const lasting[][2] = {
        {"the store cannot be pruned: ", member_text(json_object_get(status, "store"), "error")},
        {"", member_is_set(status, "reload_failed")
                 ? "the last reload was refused; see `afterlog-collectord --check-config`"
                 : ""}};
    for (size_t i = 0; i < ARRAY_SIZE(lasting); i++) {
        if (!*lasting[i][1])
            continue;
        begin_line(screen, "Problem");
        screen_printf(screen, STYLE_ALARM, "%s%s", lasting[i][0], lasting[i][1]);
        screen_end_line(screen);
    }
}

static void put_users(struct screen *screen, const json_t *users) {
    if (!json_array_size(users))
        return;
    screen_begin_section(screen);
    screen_printf(screen, STYLE_STRONG, "%10s %8s %10s %9s %8s", "UID", "CLIENTS", "INCIDENTS",
                  "SIZE", "REFUSED");
    screen_end_line(screen);
    size_t index;
    const json_t *user;
    json_array_foreach (users, index, user) {
        char size[SIZE_TEXT_SIZE];
        screen_printf(screen, STYLE_PLAIN, "%10lld %8lld %10lld %9s %8lld",
                      member_integer(user, "uid"), member_integer(user, "clients"),
                      member_integer(user, "incidents"),
                      size_text((uint64_t)member_integer(user, "bytes"), size),
                      member_integer(user, "refused"));
        if (member_is_set(user, "error"))
            screen_printf(screen, STYLE_ALARM, "  cannot store: %s", member_text(user, "error"));
        screen_end_line(screen);
    }
}

static void print_status(const json_t *status) {
    struct screen screen = screen_on(stdout);
    put_collector(&screen, status);
    put_store(&screen, json_object_get(status, "store"), json_object_get(status, "retention"));
    put_counts(&screen, "Saved", "", json_object_get(status, "saved"));
    put_counts(&screen, "Deleted", "for ", json_object_get(status, "deleted"));
    put_counts(&screen, "Refused", "for ", json_object_get(status, "refused"));
    put_gpu_faults(&screen, json_object_get(status, "gpu_faults"));
    put_problems(&screen, status);
    put_users(&screen, json_object_get(status, "users"));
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
    json_auto_t *status = NULL;
    int result = service_status(service_socket_path(), &status);
    if (result < 0)
        complain("no collector answers at %s: %s; see `afterlog doctor`", service_socket_path(),
                 service_error_text(result));
    else if (json)
        print_json(status);
    else
        print_status(status);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
