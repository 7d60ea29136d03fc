#include "collectord/daemon/clients/clients.h"

#include "collectord/base/files.h"
#include "collectord/base/untrusted_fd.h"
#include "collectord/daemon/monitors/monitors.h"

static void stop_watching(struct client *client) {
    client->exit_watch = sd_event_source_disable_unref(client->exit_watch);
    timer_cancel(&client->poll_timer);
    close_fd(&client->pidfd);
}

void client_enter(struct client *client, enum client_state state) {
    if (state <= client->state)
        return;
    client->state = state;
    if (state == CLIENT_VANISHED)
        client->vanished_ns = clock_ns(CLOCK_MONOTONIC);
    if (state == CLIENT_ENDED) {
        client->user->running_count--;
        stop_watching(client);
        MONITORS_TELL(on_end, client);
    }
}

void client_release_view(struct client *client) {
    /* The last reference to a namespace unmounts its file systems, which may take long. */
    close_untrusted(client->view.root_fd);
    close_untrusted(client->view.namespace_fd);
    client->view = (struct mount_view){-1, -1};
}

void client_add(struct client *client) {
    client->monitor_states = monitor_states_new();
    MONITORS_TELL(on_arrival, client);
    LIST_INSERT_HEAD(&client->collector->clients, client, link);
    client->user->client_count++;
    client->user->running_count++;
}

void client_free(struct client *client) {
    MONITORS_TELL(on_release, client);
    close_fd(&client->spool_fd);
    LIST_REMOVE(client, link);
    client->user->client_count--;
    client->user->running_count -= !client_has_ended(client);
    stop_watching(client);
    close_fd(&client->segment.fd);
    client_release_view(client);
    identity_done(&client->identity);
    monitor_states_free(client->monitor_states);
    free(client);
}

void client_free_if_done(struct client *client) {
    if (client_has_ended(client) && !client->task_count && monitors_hold(client) == HOLD_NONE)
        client_free(client);
}

struct client *client_find(const struct collector *collector, pid_t pid) {
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        if (client->pid == pid && !client_has_ended(client))
            return client;
    }
    return NULL;
}

struct launch client_launch(const struct client *client) {
    struct launch launch;
    if (pread(client->segment.fd, &launch, sizeof launch,
              offsetof(struct segment_header, launch)) != sizeof launch)
        return (struct launch){0};
    launch.launcher[sizeof launch.launcher - 1] = '\0';
    launch.allocation[sizeof launch.allocation - 1] = '\0';
    launch.step[sizeof launch.step - 1] = '\0';
    return launch;
}

bool client_runs(const struct client *client, const char *program) {
    char path[sizeof HEADER_FIELD(executable)] = "";
    return pread(client->segment.fd, path, sizeof path - 1,
                 offsetof(struct segment_header, executable)) > 0 &&
           strcmp(path_base(path), program) == 0;
}
