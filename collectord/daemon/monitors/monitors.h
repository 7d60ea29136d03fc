/*
 * A monitor follows the clients for one purpose, such as hangs or GPU faults. The rest of the
 * daemon tells every monitor of each event, in the order of the table in monitors.c.
 */
#pragma once

#include "collectord/daemon/state.h"
#include "collectord/model/status.h"

/* What a monitor still needs of a client that has ended. Each includes those before it. */
enum hold {
    HOLD_NONE,
    HOLD_CLIENT, /* it is not freed. The monitor later calls client_free_if_done() */
    HOLD_TASKS,  /* and of its tasks only the urgent ones start */
};

/* Every member may be NULL. */
struct monitor {
    void (*init)(struct collector *collector);
    /* Once the collector listens, and after each reload. */
    void (*on_settings)(struct collector *collector);
    /* After every turn of the loop, before tasks start. No other event may free a client. */
    void (*on_turn)(struct collector *collector);
    /* Acts now on whatever input of its own the loop has yet to come to. */
    void (*catch_up)(struct collector *collector);
    /* The collector finishes only the tasks that have been added when this returns. */
    void (*on_stopping)(struct collector *collector);
    /* True while it changes the stored incidents of `user` (NULL: anyone). */
    bool (*is_writing)(const struct collector *collector, const struct account *user);
    void (*add_status)(const struct collector *collector, struct status *status);
    /* After the last client's release. */
    void (*done)(struct collector *collector);

    /* Before the client is in the collector's list. */
    void (*on_arrival)(struct client *client);
    /* It may have a new job, rank or role. */
    void (*on_join)(struct client *client);
    /* Its process has died, and the monitor may add to `client->death`. */
    void (*explain_death)(struct client *client);
    /* It has entered CLIENT_ENDED, and its final task comes next. */
    void (*on_end)(struct client *client);
    enum hold (*hold)(const struct client *client);
    /* A worker is about to start, and the monitor may add what it knows. */
    void (*prepare_work)(const struct client *client, struct work *work);
    void (*on_saved)(struct client *client, const char *incident_id);
    /* Also for a child that was saved in the client's place. */
    void (*on_dumped)(struct client *client, const struct dump_order *order);
    void (*on_release)(struct client *client);
};

/* Ends with NULL. */
extern const struct monitor *const monitors[];

/* NOLINTBEGIN(bugprone-macro-parentheses): these take a member's name and a type */
#define MONITORS_TELL(event, ...)                                      \
    do {                                                               \
        for (const struct monitor *const *row = monitors; *row; row++) \
            if ((*row)->event)                                         \
                (*row)->event(__VA_ARGS__);                            \
    } while (0)

/* A monitor's own `type` for a collector, account or client. It starts as zeros, and is freed with
 * that owner. */
#define MONITOR_STATE(owner, monitor, type) \
    ((type *)monitor_state((owner)->monitor_states, &(monitor), sizeof(type)))
/* NOLINTEND(bugprone-macro-parentheses) */

enum hold monitors_hold(const struct client *client);
bool monitors_are_writing(const struct collector *collector, const struct account *user);

void **monitor_states_new(void);
void monitor_states_free(void **states);
void *monitor_state(void **states, const struct monitor *monitor, size_t size);
