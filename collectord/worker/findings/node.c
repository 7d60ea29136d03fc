/* What is wrong with the node: its kernel's complaints, its ports, and a lack of processor, memory
 * or I/O. */
#include <sys/param.h>
#include <unistd.h>

#include "collectord/base/cgroup.h"
#include "collectord/model/amounts.h"
#include "collectord/worker/findings/inquiry.h"
#include "collectord/worker/findings/probe.h"

/* Past the longest timeout that PyTorch has by default. */
#define EVENT_AGE_MAX_NS (35L * 60 * NS_PER_SECOND)
#define LOAD_PER_PROCESSOR_MIN 4
#define PERIODS_MIN 100
/* A healthy link has a few such errors. */
#define LINK_ERRORS_MIN 100

/* "some avg10=1.00 avg60=2.00 ...", and the same for "full". */
static int percent_stalled(const char *resource, const char *extent) {
    char text[256];
    read_text(text, sizeof text, "/proc/pressure/%s", resource);
    const char *average = strstr(strstr(text, extent) ?: "", "avg60=");
    return average ? (int)strtol(average + strlen("avg60="), NULL, 10) : 0;
}

static void find_pressure(struct summary *summary) {
    static const struct {
        const char *resource;
        const char *name;
        int percent_min;
    } kinds[] = {{"memory", "memory", 20}, {"io", "I/O", 50}};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        int percent = percent_stalled(kinds[i].resource, "full");
        if (percent >= kinds[i].percent_min)
            summary_add_finding(summary, FINDING_PRESSURE,
                                "all the node's work waited for %s for %d%% of the last minute",
                                kinds[i].name, percent);
    }
    double load = 0;
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    if (percent_stalled("cpu", "some") >= 90 && getloadavg(&load, 1) == 1 &&
        load >= (double)(LOAD_PER_PROCESSOR_MIN * processors))
        summary_add_finding(summary, FINDING_PRESSURE,
                            "the node is overloaded, with %.0f threads for %ld processors", load,
                            processors);
}

static void find_throttling(const struct inquiry *inquiry) {
    auto_cgroup struct cgroup group = cgroup_find(inquiry->capture->work->node.cgroups, "cpu");
    for (; group.folder; cgroup_go_up(&group)) {
        uint64_t periods = cgroup_number(&group, "cpu.stat", "nr_periods");
        uint64_t throttled = cgroup_number(&group, "cpu.stat", "nr_throttled");
        if (periods < PERIODS_MIN || throttled < periods / 2)
            continue;
        summary_add_finding(inquiry->summary, FINDING_THROTTLING,
                            "its cgroup used up its CPU quota in %lu%% of all periods; start fewer "
                            "threads, or raise the quota",
                            100 * throttled / periods);
        return;
    }
}

void find_node_troubles(struct inquiry *inquiry) {
    struct summary *summary = inquiry->summary;
    const struct kernel_event *events = inquiry->capture->work->node.events;
    char age[AMOUNT_TEXT_SIZE];
    for (size_t i = 0; events && i < KERNEL_EVENTS_MAX; i++)
        if (events[i].kind &&
            events[i].time_ns >= MAX(summary->started_ns, summary->time_ns - EVENT_AGE_MAX_NS))
            summary_add_finding(summary, events[i].kind, "the kernel logged %s, %s before",
                                events[i].text,
                                duration_text(MAX(summary->time_ns - events[i].time_ns, 0), age));
    if (!inquiry_is_about_time(inquiry))
        return;
    find_pressure(summary);
    find_throttling(inquiry);
}

static void compare_port(struct probe *probe, const struct port *before, const char *span) {
    struct port now = *before;
    probe_will_ask(probe, FINDING_NETWORK, "the network card", before->device);
    port_read(&now);
    uint64_t rises[PORT_COUNTER_COUNT];
    for (size_t i = 0; i < PORT_COUNTER_COUNT; i++)
        rises[i] =
            now.lacks_counters ? 0 : now.counters[i] - MIN(now.counters[i], before->counters[i]);
    if (!now.is_active || rises[PORT_LINK_DOWNED]) {
        /* One that is up again may have been down only before the job. */
        probe_add_finding(probe, now.is_active ? FINDING_NETWORK : FINDING_PORT_DOWN,
                          "port %d of %s went down within the last %s%s", now.number, now.device,
                          span, now.is_active ? ", and is up again" : "");
        return;
    }
    for (size_t i = PORT_LINK_ERROR_RECOVERY; i < PORT_COUNTER_COUNT; i++)
        if (rises[i] >= (i == PORT_LINK_ERROR_RECOVERY ? 1 : LINK_ERRORS_MIN))
            probe_add_finding(probe, FINDING_NETWORK,
                              "%s of port %d of %s rose by %lu within the last %s",
                              port_counter_names[i], now.number, now.device, rises[i], span);
}

void probe_ports(const struct inquiry *inquiry, struct probe *probe) {
    const struct ports *earlier = inquiry->capture->work->node.earlier_ports;
    if (!earlier || inquiry_fault(inquiry) || inquiry->summary->reason == REASON_ERROR)
        return;
    char span[AMOUNT_TEXT_SIZE];
    duration_text(clock_ns(CLOCK_REALTIME) - earlier->time_ns, span);
    /* Unused ports are down for good. */
    for (size_t i = 0; i < earlier->count; i++)
        if (earlier->items[i].is_active)
            compare_port(probe, &earlier->items[i], span);
}
