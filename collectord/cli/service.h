/* Asks a collector for something, and never waits on one that is stopped or wedged. */
#pragma once

#include "collectord/model/status.h"
#include "shm/format/message.h"

bool service_answers(const char *socket_path, struct message *answer);

/*
 * Returns 0 and the answer, or a negative errno if none came: -ETIMEDOUT if the collector fell
 * silent. A slow answer is waited for as long as the collector shows signs of life.
 */
int service_ask(const char *socket_path, struct message question, struct message *answer);

/* The same for a question that has any number of answers. */
int service_ask_for_many(const char *socket_path, struct message question,
                         void (*on_answer)(const struct message *answer, void *context),
                         void *context);

/* Returns a connection that keeps `afterlog run`'s collector alive, or a negative errno. */
int service_hold(const char *socket_path);
/* As service_ask(), on that connection. Slurm may have removed the job's /tmp, with the socket. */
int service_ask_on(int held_fd, const char *socket_path, struct message question,
                   struct message *answer);

/* For the answer to a dump. */
const char *dump_error_text(int error);
void print_incident_id(const struct message *answer);

/* Returns 0, or a negative errno with `status` untouched. */
int service_status(const char *socket_path, struct status *status);
const char *service_error_text(int error);

/* Tells the node's collector, if there is one, that we have changed a store. */
void service_report_change(void);
