/* Reads verdicts through the `afterlog` command. */
#pragma once

#include "tests/support/rig.h"

/* Settles first. `job` may be "". */
const json_t *verdict_of(const char *job);

/* Fails if the rank is in none. frame_in() takes a group as it does a thread. */
const json_t *group_of(const json_t *verdict, int rank);
const char *member_json(const json_t *object, const char *key);

/* `suspects` is as "[0, 2]". */
void assert_verdict(const json_t *verdict, const char *cause, const char *suspects);

/* Waits until the store has that many incidents that the `afterlog list` arguments match. */
void await_incidents(const char *matches, size_t count);

/* Moves a program's debug data to a file beside it. Returns a descriptor for count_readings(). */
int watch_debug_data(const char *program);
/* How often that file has been opened since the last call. */
size_t count_readings(int watch);

/* Of every incident: "0:peer 1:peer 2:crash ", sorted. */
const char *reasons_by_rank(void);

/* Dumps a rank's job until the verdict has a suspect and that text, since a wait must last to
 * count. */
const json_t *dump_until(pid_t rank, const char *text);
/* Waits until a process has printed "stuck PID". */
pid_t await_stuck_pid(struct process *process);
