#include "collectord/daemon/monitors/fault_watches.h"

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/daemon/amender.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/monitors/gpu_files.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/tasks.h"

#define INCIDENTS_KEPT 8
/* So that a flood of records does not become a flood of walks through /proc. */
#define OPEN_FILES_AGE_MAX_NS NS_PER_SECOND

/* Times are on CLOCK_MONOTONIC, and 0 means never. */
struct fault_watch {
    LIST_ENTRY(fault_watch) link;
    struct client *client; /* NULL once that is freed */
    struct account *user;
    struct identity identity;
    pid_t pid;
    uint64_t start_ticks;

    uint64_t declared[DEVICE_COUNT];
    uint64_t declared_turn; /* of the loop */
    uint64_t opened[DEVICE_COUNT];
    int64_t opened_ns;

    struct gpu_fault_list faults;
    int64_t hardware_fault_ns;

    char incidents[INCIDENTS_KEPT][INCIDENT_ID_SIZE]; /* the last ones */
    size_t saved_count;
    int64_t saved_ns;
    bool needs_amending;
    struct subprocess amender;
};

LIST_HEAD(fault_watches, fault_watch);

extern const struct monitor fault_watch_monitor;

static struct fault_watches *watches_of(const struct collector *collector) {
    return MONITOR_STATE(collector, fault_watch_monitor, struct fault_watches);
}

/* The client's watch is NULL until there is a fault, or it has an incident. */
static struct fault_watch **slot_of(const struct client *client) {
    return MONITOR_STATE(client, fault_watch_monitor, struct fault_watch *);
}

/* Each user has one amender at a time. */
static bool *is_amending(const struct account *user) {
    return MONITOR_STATE(user, fault_watch_monitor, bool);
}

static void on_amended(void *context, int wait_status) {
    struct fault_watch *watch = context;
    *is_amending(watch->user) = false;
    if (wait_status)
        complain("uid %u: cannot add a GPU fault to an incident of pid %d", watch->user->uid,
                 watch->pid);
}

static struct fault_watch *watch_of(struct client *client) {
    if (*slot_of(client))
        return *slot_of(client);
    struct fault_watch *watch = *slot_of(client) = xmalloc(sizeof *watch);
    *watch = (struct fault_watch){.client = client,
                                  .user = client->user,
                                  .identity = identity_copy(&client->identity),
                                  .pid = client->pid,
                                  .start_ticks = client->start_ticks,
                                  .declared_turn = UINT64_MAX,
                                  .amender = {.on_end = on_amended, .context = watch}};
    LIST_INSERT_HEAD(watches_of(client->collector), watch, link);
    return watch;
}

static void watch_free(struct fault_watch *watch) {
    LIST_REMOVE(watch, link);
    subprocess_done(&watch->amender);
    gpu_fault_list_done(&watch->faults);
    identity_done(&watch->identity);
    free(watch);
}

static bool has_recent_incident(const struct fault_watch *watch) {
    return is_within(watch->saved_ns, GPU_FAULT_LATE_NS);
}

/* Done in passing, since a timer would wake a collector that is idle. */
static void forget_departed(struct collector *collector) {
    FOREACH_SAFE(watch, LIST_FIRST(watches_of(collector)), LIST_NEXT) {
        if (!watch->client && !has_recent_incident(watch) && !watch->needs_amending &&
            !watch->amender.pid)
            watch_free(watch);
    }
}

static void read_declared(struct fault_watch *watch) {
    const struct client_header header = client_header_read(watch->client->segment.fd);
    memcpy(watch->declared, header.devices, sizeof watch->declared);
}

static bool is_running(const struct fault_watch *watch) {
    return watch->client && !client_has_ended(watch->client);
}

/* DEVICE_COUNT of them, of which 0 is none. */
static const uint64_t *devices_of(struct fault_watch *watch, uint64_t turn) {
    if (watch->client && watch->declared_turn != turn)
        read_declared(watch);
    watch->declared_turn = turn;
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        if (watch->declared[i])
            return watch->declared;
    if (is_running(watch) && !is_within(watch->opened_ns, OPEN_FILES_AGE_MAX_NS)) {
        gpu_files_read(watch->pid, watch->opened);
        watch->opened_ns = clock_ns(CLOCK_MONOTONIC);
    }
    return watch->opened;
}

bool fault_watches_devices(struct client *client, uint64_t devices[DEVICE_COUNT],
                           bool *has_declared) {
    struct fault_watch *watch = watch_of(client);
    uint64_t turn = 0;
    sd_event_get_iteration(client->collector->event, &turn);
    const uint64_t *found = devices_of(watch, turn);
    *has_declared = found == watch->declared;
    memcpy(devices, found, sizeof watch->declared);
    return *has_declared || *devices;
}

/* Every GPU of the node may depend on a switch. */
static bool uses_device(struct fault_watch *watch, const struct gpu_fault *fault, uint64_t turn) {
    const uint64_t *devices = devices_of(watch, turn);
    bool hits_all = fault->driver == DRIVER_NVSWITCH && gpu_fault_kind(fault)->hits_device;
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        if (devices[i] && (hits_all || devices[i] == fault->device))
            return true;
    return false;
}

static pid_t process_of_thread(pid_t tid) {
    char status[STATUS_SIZE];
    read_text(status, sizeof status, "/proc/%d/status", tid);
    pid_t pid = (pid_t)strtol(status_field(status, "Tgid"), NULL, 10);
    return pid > 0 ? pid : tid;
}

static struct fault_watch *find_named(const struct collector *collector, pid_t id) {
    pid_t pid = process_of_thread(id);
    struct proc_stat stat;
    bool exists = proc_stat_read(pid, &stat);
    struct fault_watch *found = NULL;
    struct fault_watch *watch;
    LIST_FOREACH (watch, watches_of(collector), link) {
        /* The pid of one that has ended may be another user's by now. */
        if (watch->pid == pid && (!exists || stat.start_ticks == watch->start_ticks) &&
            (!found || is_running(watch)))
            found = watch;
    }
    return found;
}

static void save_for_hardware(struct fault_watch *watch, const struct gpu_fault *fault) {
    if (!is_within(watch->hardware_fault_ns, GPU_FAULT_BURST_NS)) {
        char device[GPU_FAULT_NAME_SIZE];
        char code[GPU_FAULT_NAME_SIZE];
        auto_free char *message =
            string_printf("hardware fault on GPU %s: %s", gpu_device_name(fault->device, device),
                          gpu_fault_code_name(fault, code));
        if (tasks_add_dump(watch->client, REASON_ERROR, message, -1) < 0)
            return;
    }
    watch->hardware_fault_ns = clock_ns(CLOCK_MONOTONIC);
}

static void attach(struct fault_watch *watch, const struct gpu_fault *fault, bool is_inferred) {
    if (gpu_fault_list_add(&watch->faults, fault, is_inferred, clock_ns(CLOCK_REALTIME)))
        watch->needs_amending |= has_recent_incident(watch);
    if (is_running(watch) && gpu_fault_kind(fault)->blame == BLAME_HARDWARE)
        save_for_hardware(watch, fault);
}

void fault_watches_deliver(struct collector *collector, const struct gpu_fault *fault) {
    forget_departed(collector);
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        watch_of(client);
    }
    struct fault_watch *named = fault->pid ? find_named(collector, fault->pid) : NULL;
    if (named)
        attach(named, fault, false);
    /* One process's own fault is nothing to its neighbours, even if that process is no client. */
    if (!fault->device || (fault->pid && !gpu_fault_kind(fault)->hits_device))
        return;
    uint64_t turn = 0;
    sd_event_get_iteration(collector->event, &turn);
    struct fault_watch *watch;
    LIST_FOREACH (watch, watches_of(collector), link) {
        if (watch != named && uses_device(watch, fault, turn))
            attach(watch, fault, true);
    }
}

static void prepare_work(const struct client *client, struct work *work) {
    work->gpu_faults = *slot_of(client) ? &(*slot_of(client))->faults : NULL;
}

static void on_saved(struct client *client, const char *id) {
    struct fault_watch *watch = watch_of(client);
    copy_string(watch->incidents[watch->saved_count++ % INCIDENTS_KEPT], INCIDENT_ID_SIZE, id);
    watch->saved_ns = clock_ns(CLOCK_MONOTONIC);
    /* More may have come while the worker ran. */
    watch->needs_amending |= watch->faults.count > 0;
}

static void on_release(struct client *client) {
    struct fault_watch *watch = *slot_of(client);
    if (!watch)
        return;
    read_declared(watch);
    watch->client = NULL;
    forget_departed(client->collector);
}

static void set_faults(struct summary *summary, const void *list) {
    summary_set_gpu_faults(summary, list);
}

/* Starts amending the incidents that lack a fault. */
static void on_turn(struct collector *collector) {
    struct fault_watch *watch;
    LIST_FOREACH (watch, watches_of(collector), link) {
        if (!watch->needs_amending || *is_amending(watch->user))
            continue;
        watch->needs_amending = false;
        *is_amending(watch->user) = true;
        amender_start(&watch->amender, collector,
                      &(struct amendment){&watch->identity, watch->incidents,
                                          min_size(watch->saved_count, INCIDENTS_KEPT), set_faults,
                                          &watch->faults});
    }
}

/* An amendment that only waits its turn has one that runs before it. */
static bool is_writing(const struct collector *collector, const struct account *user) {
    const struct fault_watch *watch;
    LIST_FOREACH (watch, watches_of(collector), link) {
        if ((!user || watch->user == user) && watch->amender.pid && !watch->amender.is_late)
            return true;
    }
    return false;
}

static void done(struct collector *collector) {
    FOREACH_SAFE(watch, LIST_FIRST(watches_of(collector)), LIST_NEXT) {
        watch_free(watch);
    }
}

const struct monitor fault_watch_monitor = {
    .on_turn = on_turn,
    .is_writing = is_writing,
    .done = done,
    .prepare_work = prepare_work,
    .on_saved = on_saved,
    .on_release = on_release,
};
