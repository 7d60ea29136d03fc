/*
 * Gives each test a folder of its own as working directory and home, a socket and a store in it,
 * and the built programs on PATH. $SOURCE and $BUILD name the checkout and the build folder.
 */
#pragma once

#include "tests/support/process.h"

struct rig {
    char folder[64];
    char socket[96];
    bool has_own_shm;     /* as root, each test has an empty /dev/shm that nobody else sees */
    bool has_own_var_tmp; /* likewise, for the sockets and fallback stores of `afterlog run` */
    struct process *collector;
};

extern struct rig rig;

int rig_setup(void **state);
int rig_teardown(void **state);
#define RIGGED(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

#ifdef AFTERLOG_SANITIZE
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

#define skip_unless_root() skip_unless(rig.has_own_shm, "needs root, to change user or mount")

/* `wrapper` is a command to run it under, and `settings` more of its INI file. Both may be "". */
void start_collector_with(const char *wrapper, const char *settings);
void start_collector(void);
/* Returns once retention has acted on them. */
void reload_collector_with(const char *settings);
void await_log(const char *text);
json_t *collector_status(const char *as_user);

#define PRELOADED "LD_PRELOAD=$BUILD/lib/libafterlog-preload.so "

#define ALICE 61001
#define BOB 61002
#define AS(uid) "setpriv --reuid " #uid " --regid " #uid " --clear-groups "
#define AS_ALICE AS(61001) "env PATH=bin:/usr/bin:/bin "
#define AS_BOB AS(61002) "env PATH=bin:/usr/bin:/bin "

/* Needs root. Copies the command and the static programs for them: the checkout may be closed. */
void share_programs(void);

/* Waits until the collector has stored all that is due for this user. Returns its answer. */
int settle(void);

/* These read the store through the `afterlog` command. The first three settle before that. */
json_t *incidents(void);
/* Of exactly `count`. */
json_t *newest_incident(size_t count);
json_t *only_incident(void);
json_t *incident_at(const json_t *list, size_t index);
json_t *records_of(const json_t *incident);
json_t *json_lines(const char *text);

const json_t *faulting_thread(const json_t *incident);
/* NULL if the thread has no frame of that function. */
const json_t *frame_in(const json_t *thread, const char *function);
const json_t *frame_in_any_thread(const json_t *incident, const char *function);
const char *message_at(const json_t *records, size_t index);
const char *as_text(const json_t *json);

/* The line in tests/programs/FILE that has the comment "line: MARK". */
int marked_line(const char *file, const char *mark);

/* In /dev/shm, of those meant for the rig's socket. */
size_t count_segments(void);

#define assert_member(object, key, expected) assert_string_equal(member_text(object, key), expected)
#define assert_number(object, key, expected)                        \
    do {                                                            \
        assert_true(json_is_integer(json_object_get(object, key))); \
        assert_int_equal(member_integer(object, key), expected);    \
    } while (0)

void assert_faulted_at(const json_t *incident, const char *function, const char *file,
                       const char *mark);
/* "record 0" up to "record COUNT-1", in order, among any other records. */
void assert_numbered_records(const json_t *incident, size_t count);
