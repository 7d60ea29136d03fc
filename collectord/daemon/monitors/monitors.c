#include "collectord/daemon/monitors/monitors.h"

#include "collectord/base/memory.h"

extern const struct monitor kernel_log_monitor, oom_monitor, peer_monitor, hang_monitor,
    cleanup_monitor, early_exit_monitor, stop_monitor, stall_monitor, process_tree_monitor,
    fault_watch_monitor, fault_count_monitor, node_event_monitor, port_monitor, gpu_monitor,
    running_job_monitor, fdstore_monitor;

const struct monitor *const monitors[] = {
    &kernel_log_monitor,
    &oom_monitor,
    &peer_monitor,
    &cleanup_monitor,
    &early_exit_monitor,
    &stop_monitor,
    &hang_monitor,
    &stall_monitor,
    &process_tree_monitor,
    /* After the process tree, whose turn may read the kernel log. */
    &fault_watch_monitor,
    &fault_count_monitor,
    &node_event_monitor,
    &port_monitor,
    &gpu_monitor,
    &running_job_monitor,
    &fdstore_monitor,
    NULL,
};

enum hold monitors_hold(const struct client *client) {
    enum hold most = HOLD_NONE;
    for (const struct monitor *const *row = monitors; *row; row++) {
        enum hold hold = (*row)->hold ? (*row)->hold(client) : HOLD_NONE;
        most = hold > most ? hold : most;
    }
    return most;
}

bool monitors_are_writing(const struct collector *collector, const struct account *user) {
    for (const struct monitor *const *row = monitors; *row; row++)
        if ((*row)->is_writing && (*row)->is_writing(collector, user))
            return true;
    return false;
}

void **monitor_states_new(void) {
    return xcalloc(ARRAY_SIZE(monitors), sizeof(void *));
}

void monitor_states_free(void **states) {
    for (size_t i = 0; i < ARRAY_SIZE(monitors); i++)
        free(states[i]);
    free(states);
}

void *monitor_state(void **states, const struct monitor *monitor, size_t size) {
    size_t i = 0;
    while (monitors[i] && monitors[i] != monitor)
        i++;
    if (!states[i])
        states[i] = xcalloc(1, size);
    return states[i];
}
