/*
 * A clean Debian for each test, booted with systemd as PID 1. It has the users alice and bob, each
 * with the program `deaths` in their home. /test is the test's folder, and /prepared holds what
 * prepare-machine made.
 */
#pragma once

#include "tests/support/rig.h"

#define PREPARED BUILD_DIR "/machine"
#define INSTALL_PACKAGE "apt-get install -y /prepared/afterlog.deb"

void machine_boot(void);
int machine_teardown(void **state);
#define ON_MACHINE(test) cmocka_unit_test_setup_teardown(test, rig_setup, machine_teardown)

/* Each of these runs a script there, in that user's home. */
PRINTF_LIKE(2) struct process *start_as(const char *user, const char *template, ...);
/* It must succeed. Returns its output. */
const char *output_of(struct process *process);
#define as_user(user, ...) output_of(start_as(user, __VA_ARGS__))
#define as_root(...) as_user("root", __VA_ARGS__)
#define fails_as(user, ...) (finish(start_as(user, __VA_ARGS__))->status != 0)
/* Runs it as root until it succeeds. */
#define await_condition(...) as_root("until %s; do sleep 0.05; done", format(__VA_ARGS__))

struct job {
    struct process *process;
    int pid; /* on the machine */
};

/* Starts `deaths ARGUMENTS` as alice, in a /dev/shm of its own, and waits until it is ready. */
struct job start_isolated_job(const char *arguments);

long service_number(const char *property);
void await_stored_descriptors(int count);
/* Waits for it, and reads it as that user. `match` is a FIELD=VALUE of `afterlog list`. */
const json_t *await_incident(const char *user, const char *match);
void assert_has_all_records(const json_t *incident);
/* Of `deaths threads segv`. */
void assert_has_all_stacks(const json_t *incident);
