/* Follows /dev/kmsg, a FIFO or a growing file from now on, and wakes only when there is more. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

struct log_handlers {
    void (*on_line)(void *context, const char *line);
    void (*on_overrun)(void *context); /* the kernel has overwritten records that were not read */
    void *context;
};

struct log_follower;

/* A file that is missing, or is replaced, is followed from its start once it appears. */
struct log_follower *log_follower_new(sd_event *event, const char *path,
                                      struct log_handlers handlers);
void log_follower_free(struct log_follower *follower);

/* 0 while it is open, else a negative errno. */
int log_follower_error(const struct log_follower *follower);
bool log_follower_is_kmsg(const struct log_follower *follower);

/* Reads now what the loop has yet to come to. */
void log_follower_catch_up(struct log_follower *follower);
