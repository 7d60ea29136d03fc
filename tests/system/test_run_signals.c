/* Under `afterlog run` the command gets each signal once, however it was sent. */
#include <fcntl.h>
#include <signal.h>

#include "tests/support/rig.h"

#define RUN "afterlog run -q --dir store -- "
#define OWN_PIDS "unshare --pid --kill-child --mount-proc "

static const char *const places[] = {"stays", "leaves_group", "leaves_session"};

static struct process *start_counter(const char *scenario) {
    return await_ready(start(RUN "counts_signals %s", scenario));
}

static pid_t number_after(const struct process *process, const char *word) {
    return (pid_t)strtol(strstr(process->out.text, word) + strlen(word), NULL, 10);
}

static size_t count_of(const struct process *process, int signal) {
    return count_in(process->out.text, format("<%d ", signal));
}

static void await_signal(struct process *process, int signal) {
    await_text(process, &process->out, format("<%d ", signal));
}

static struct process *end_counter(struct process *process) {
    assert_exited(end_with(process, SIGRTMAX), 0);
    return process;
}

static void await_state(pid_t pid, const char *states) {
    shell("until grep -q '^State:.[%s]' /proc/%d/status; do sleep 0.01; done", states, pid);
}

static void to_run(const struct process *process, int signal) {
    kill(process->pid, signal);
}

static void to_group(const struct process *process, int signal) {
    kill(-process->pid, signal);
}

/* As Slurm does. The collector is left out, since it does not expect every kind of signal. */
static void to_each(const struct process *process, int signal, bool run_first) {
    static pid_t listed;
    static const char *children = "";
    if (listed != process->pid)
        children = shell("pgrep -P %d 'counts_signals|signal-witness'", listed = process->pid);
    if (run_first)
        kill(process->pid, signal);
    for (char *at = (char *)children; *at; at++)
        kill((pid_t)strtol(at, &at, 10), signal);
    if (!run_first)
        kill(process->pid, signal);
}

static void to_each_from_the_top(const struct process *process, int signal) {
    to_each(process, signal, true);
}

static void to_each_from_the_bottom(const struct process *process, int signal) {
    to_each(process, signal, false);
}

static void (*const senders[])(const struct process *, int) = {
    to_run, to_group, to_each_from_the_top, to_each_from_the_bottom};

/* SIGCONT would discard the stop signals, so it has a test of its own. */
static bool is_counted(int signal) {
    return signal != SIGKILL && signal != SIGSTOP && signal != SIGCONT &&
           (signal <= SIGSYS || signal >= SIGRTMIN);
}

TEST(every_signal_arrives_once_whoever_else_it_was_sent_to) {
    for (size_t i = 0; i < ARRAY_SIZE(places) * ARRAY_SIZE(senders); i++) {
        struct process *process = start_counter(places[i / ARRAY_SIZE(senders)]);
        for (int signal = 1; signal < SIGRTMAX; signal++)
            if (is_counted(signal))
                senders[i % ARRAY_SIZE(senders)](process, signal);
        for (int signal = 1; signal < SIGRTMAX; signal++)
            if (is_counted(signal))
                await_signal(process, signal);
        end_counter(process);
        for (int signal = 1; signal < SIGRTMAX; signal++)
            if (count_of(process, signal) != is_counted(signal))
                fail_msg("case %zu, signal %d:\n%s", i, signal, process->out.text);
    }
}

TEST(two_signals_in_a_row_are_two) {
    for (size_t i = 0; i < ARRAY_SIZE(senders) * ARRAY_SIZE(senders); i++) {
        struct process *process = start_counter("stays");
        senders[i / ARRAY_SIZE(senders)](process, SIGTERM);
        await_signal(process, SIGTERM);
        /* The kernel would merge the second with one that is still pending. */
        shell("for pid in %d $(pgrep -P %d); do until grep -q '^ShdPnd:.0*$' /proc/$pid/status; "
              "do sleep 0.01; done; done",
              process->pid, process->pid);
        senders[i % ARRAY_SIZE(senders)](process, SIGTERM);
        assert_int_equal(count_of(end_counter(process), SIGTERM), 2);
    }
}

TEST(realtime_signals_keep_their_order_value_and_sender) {
    struct process *process = start_counter("stays");
    const char *expected = "";
    for (int value = 1; value <= 50; value++) {
        sigqueue(process->pid, SIGRTMIN, (union sigval){.sival_int = value});
        expected = format("%s<%d %d %d>\n", expected, SIGRTMIN, value, getpid());
    }
    await_text(process, &process->out, expected);
    assert_int_equal(count_of(end_counter(process), SIGRTMIN), 50);
}

TEST(an_incident_names_the_sender_of_a_signal_and_not_run) {
    struct process *process = await_ready(start(RUN "deaths waits"));
    const char *sender = shell("kill %d; printf $$", process->pid);
    assert_died_of(end_with(process, 0), SIGTERM);
    const json_t *fault = json_object_get(only_incident(), "fault");
    assert_number(fault, "sender_pid", strtol(sender, NULL, 10));
    assert_false(member_is_set(fault, "from_ancestor"));
}

TEST(timeout_leaves_time_for_a_checkpoint) {
    struct process *process = await_ready(
        start("SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=2 timeout 300 " RUN
              "counts_signals checkpoints"));
    /* That is its own timer's signal. */
    assert_contains(end_with(process, SIGALRM)->out.text, "checkpoint written");
}

TEST(run_stops_and_continues_with_its_command) {
    for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
        struct process *process = start_counter("can_be_stopped");
        senders[i](process, SIGTSTP);
        await_state(process->pid, "T");
        await_state(number_after(process, "pid "), "T");
        int status;
        assert_int_equal(waitpid(process->pid, &status, WUNTRACED), process->pid);
        assert_int_equal(WSTOPSIG(status), SIGTSTP);
        senders[i](process, SIGCONT);
        await_signal(process, SIGCONT);
        assert_int_equal(count_of(end_counter(process), SIGCONT), 1);
    }
}

TEST(run_goes_on_when_only_its_command_is_continued) {
    struct process *process = start_counter("stays");
    kill(number_after(process, "pid "), SIGSTOP);
    await_state(process->pid, "T");
    kill(number_after(process, "pid "), SIGCONT);
    await_signal(process, SIGCONT);
    assert_int_equal(count_of(end_counter(process), SIGCONT), 1);
}

static void type(const struct process *terminal, const char *keys) {
    assert_int_equal(write(terminal->input, keys, strlen(keys)), strlen(keys));
}

TEST(ctrl_c_ctrl_z_and_fg_on_a_terminal) {
    skip_unless(has_command("script"), "script(1) is not installed");
    struct process *terminal =
        start("TERM=dumb SHELL=/bin/sh HISTFILE= script -qec 'exec bash --norc -i' /dev/null");
    type(terminal, RUN "counts_signals can_be_stopped\n");
    await_text(terminal, &terminal->out, "ready\r\n");
    type(terminal, "\003");
    await_signal(terminal, SIGINT);
    type(terminal, "\032");
    await_text(terminal, &terminal->out, "Stopped");
    type(terminal, "fg; exit\n");
    await_signal(terminal, SIGCONT);
    kill(number_after(terminal, "parent "), SIGRTMAX);
    assert_exited(finish(terminal), 0);
    assert_int_equal(count_of(terminal, SIGINT), 1);
    assert_int_equal(count_of(terminal, SIGCONT), 1);
}

TEST(a_hang_up_reaches_the_command_of_a_session_leader) {
    auto_close int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && unlockpt(terminal) == 0);
    struct process *process = await_ready(
        start("setsid --wait --ctty " RUN "counts_signals stays <%s", ptsname(terminal)));
    close_fd(&terminal);
    await_signal(process, SIGHUP);
    kill(number_after(process, "parent "), SIGRTMAX);
    assert_int_equal(count_of(finish(process), SIGHUP), 1);
}

TEST(a_command_may_signal_its_group_or_its_parent) {
    assert_int_equal(count_of(end_counter(start_counter("signals_its_group")), SIGUSR1), 1);

    struct process *script = await_ready(
        start("sh -c 'trap \"echo told\" USR1; " RUN "counts_signals signals_its_parent; exit'"));
    kill(number_after(script, "parent "), SIGRTMAX);
    assert_int_equal(count_of(finish(script), SIGUSR1), 0);
    assert_int_equal(count_in(script->out.text, "told"), 1);
}

TEST(pkill_by_name_or_arguments_and_kill_of_everything) {
    skip_unless_root();
    static const char *const commands[] = {"pkill -USR1 afterlog",
                                           "kill -USR1 $(pidof afterlog)",
                                           "pkill -USR1 -f \"afterlog [r]un\"",
                                           "pkill -USR1 counts_signals",
                                           "pkill -USR1 -f \"^counts_signals\"",
                                           "pkill -USR1 -f \"counts_signals [a-z_]*$\"",
                                           "kill -USR1 -1"};
    for (size_t i = 0; i < ARRAY_SIZE(commands) * 2; i++) {
        struct process *process =
            await_ready(start(OWN_PIDS "sh -c '" RUN "counts_signals %s & read go; %s; read go; "
                                       "kill -%d $!; wait'",
                              places[i % 2], commands[i / 2], SIGRTMAX));
        proceed(process);
        await_signal(process, SIGUSR1);
        if (count_of(finish(process), SIGUSR1) != 1)
            fail_msg("%s:\n%s", commands[i / 2], process->out.text);
    }
}

TEST(a_group_that_the_command_makes_gets_what_is_sent_to_ours) {
    static const int signals[] = {SIGUSR1, SIGKILL};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        /* `timeout` leaves our group, and passes neither signal on. The child holds the pipe open.
         */
        struct process *process =
            await_ready(start(RUN "timeout 600 sh -c 'echo ready; exec sleep 600'"));
        kill(-process->pid, signals[i]);
        assert_died_of(finish(process), signals[i]);
    }
}

TEST(as_pid_1_it_passes_signals_on_and_reaps_orphans) {
    skip_unless_root();
    struct process *process =
        await_ready(start(OWN_PIDS RUN "sh -c 'orphan=$(sleep 0 & echo $!); "
                                       "while test -e /proc/$orphan; do sleep 0.01; done; "
                                       "exec counts_signals signals_its_parent'"));
    pid_t init = (pid_t)strtol(shell("pgrep -P %d", process->pid), NULL, 10);
    kill(init, SIGTERM);
    kill(init, SIGRTMAX);
    assert_exited(finish(process), 0);
    assert_int_equal(count_of(process, SIGTERM), 1);
    assert_int_equal(count_of(process, SIGUSR1), 0);
}

static void assert_sigkill_leaves_nothing(const char *scenario) {
    struct process *process = start_counter(scenario);
    const char *children = shell("pgrep -d ' ' -P %d | tr -d '\\n'", process->pid);
    assert_died_of(end_with(process, SIGKILL), SIGKILL);
    shell("for pid in %s; do while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.01; done; "
          "done",
          children);
}

TEST(sigkill_of_run_ends_the_command) {
    assert_sigkill_leaves_nothing("leaves_session");
    assert_member(only_incident(), "command", "counts_signals leaves_session");
}

TEST(sigkill_of_run_ends_a_command_that_has_changed_its_user) {
    skip_unless_root();
    assert_sigkill_leaves_nothing(format("changes_user %d", ALICE));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(every_signal_arrives_once_whoever_else_it_was_sent_to),
        RIGGED(two_signals_in_a_row_are_two),
        RIGGED(realtime_signals_keep_their_order_value_and_sender),
        RIGGED(an_incident_names_the_sender_of_a_signal_and_not_run),
        RIGGED(timeout_leaves_time_for_a_checkpoint),
        RIGGED(run_stops_and_continues_with_its_command),
        RIGGED(run_goes_on_when_only_its_command_is_continued),
        RIGGED(ctrl_c_ctrl_z_and_fg_on_a_terminal),
        RIGGED(a_hang_up_reaches_the_command_of_a_session_leader),
        RIGGED(a_command_may_signal_its_group_or_its_parent),
        RIGGED(pkill_by_name_or_arguments_and_kill_of_everything),
        RIGGED(a_group_that_the_command_makes_gets_what_is_sent_to_ours),
        RIGGED(as_pid_1_it_passes_signals_on_and_reaps_orphans),
        RIGGED(sigkill_of_run_ends_the_command),
        RIGGED(sigkill_of_run_ends_a_command_that_has_changed_its_user),
    };
    if (getenv("ONLY"))
        cmocka_set_test_filter(getenv("ONLY"));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
