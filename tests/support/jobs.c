#include "tests/support/jobs.h"

#include "shm/base/clock.h"
#include <sys/inotify.h>

const json_t *verdict_of(const char *job) {
    incidents();
    return json_array_get(json_lines(shell("afterlog job --json --dir store %s", job)), 0);
}

const json_t *group_of(const json_t *verdict, int rank) {
    size_t index;
    const json_t *group;
    json_array_foreach (json_object_get(verdict, "groups"), index, group) {
        const json_t *ranks = json_object_get(group, "ranks");
        for (size_t i = 0; i < json_array_size(ranks); i++)
            if (json_integer_value(json_array_get(ranks, i)) == rank)
                return group;
    }
    fail_msg("rank %d is in no group of %.3000s", rank, as_text(verdict));
    return NULL;
}

const char *member_json(const json_t *object, const char *key) {
    return as_text(json_object_get(object, key));
}

void assert_verdict(const json_t *verdict, const char *cause, const char *suspects) {
    if (strcmp(member_text(verdict, "cause"), cause) != 0 ||
        strcmp(member_json(verdict, "suspects"), suspects) != 0)
        fail_msg("not %s of %s, but %s of %s: %s\n%s", cause, suspects,
                 member_text(verdict, "cause"), member_json(verdict, "suspects"),
                 member_text(verdict, "summary"),
                 shell("afterlog list --dir store --json | cut -c 26-130,300-"));
}

void await_incidents(const char *matches, size_t count) {
    shell("until [ \"$(afterlog list --dir store --json %s 2>/dev/null | wc -l)\" -ge %zu ]; do "
          "sleep 0.05; done",
          matches, count);
}

int watch_debug_data(const char *program) {
    shell("objcopy --only-keep-debug %1$s %1$s.debug; objcopy --strip-debug "
          "--add-gnu-debuglink=%1$s.debug %1$s",
          program);
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    /* With the closings, since inotify merges equal events that follow each other. */
    assert_true(inotify_add_watch(watch, format("%s.debug", program), IN_OPEN | IN_CLOSE) >= 0);
    return watch;
}

size_t count_readings(int watch) {
    size_t count = 0;
    for (struct inotify_event event; read(watch, &event, sizeof event) == sizeof event;)
        count += (event.mask & IN_OPEN) != 0;
    return count;
}

const char *reasons_by_rank(void) {
    settle();
    return shell(
        "afterlog list --dir store --json | sed -E "
        "'s/.*\"reason\":\"([a-z]*)\".*\"rank\":([0-9a-z]*).*/\\2:\\1/' | sort | tr '\\n' ' '");
}

const json_t *dump_until(pid_t rank, const char *text) {
    /* As a user would learn its name. Other tests' jobs may be running too. */
    const char *id = shell("afterlog dump %d | tr -d '\\n'", rank);
    const char *name = member_text(
        json_array_get(json_lines(shell("afterlog show --json --dir store %s", id)), 0), "job");
    shell("rm -r store/*/%s", id);
    for (int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + DEADLINE_MS * NS_PER_MS;;) {
        shell("afterlog dump --job '%s'", name);
        const json_t *verdict = verdict_of("");
        if (strstr(member_text(verdict, "summary"), text) && member_is_set(verdict, "confidence"))
            return verdict;
        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            fail_msg("\"%s\" is not in: %s", text, member_text(verdict, "summary"));
    }
}

pid_t await_stuck_pid(struct process *process) {
    await_text(process, &process->out, "stuck ");
    return (pid_t)strtol(strstr(process->out.text, "stuck ") + strlen("stuck "), NULL, 10);
}
