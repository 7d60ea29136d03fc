#include "tests/heavy/machine.h"

static struct {
    struct process *boot;
    long init_pid;
    int script_count;
} machine;

void machine_boot(void) {
    skip_unless_root();
    skip_unless(access(PREPARED "/tree.packages", F_OK) == 0, "apt knows no Debian mirror here");
    shell("cp $BUILD/programs/deaths .");
    machine.boot = await_ready(start("unshare --mount $SOURCE/tests/heavy/boot " PREPARED "/tree "
                                     "--bind-ro=$PWD:/test --bind-ro=" PREPARED ":/prepared"));
    machine.init_pid = strtol(machine.boot->out.text, NULL, 10);
    as_root("for user in alice bob; do useradd --create-home $user; chmod 700 /home/$user; "
            "install -o $user /test/deaths /home/$user; done");
}

int machine_teardown(void **state) {
    if (machine.boot)
        finish(machine.boot);
    machine.boot = NULL;
    return rig_teardown(state);
}

struct process *start_as(const char *user, const char *template, ...) {
    const char *name = format("script-%d", machine.script_count++);
    FILE *script = fopen(name, "we");
    assert_non_null(script);
    fprintf(script, "cd ~%s; export HOME=$PWD\n", user);
    va_list arguments;
    va_start(arguments, template);
    vfprintf(script, template, arguments);
    va_end(arguments);
    fclose(script);
    return start("-i PATH=/usr/local/bin:/usr/sbin:/usr/bin nsenter --target %ld --all "
                 "setpriv --reuid %s --regid %s --init-groups sh -ev /test/%s",
                 machine.init_pid, user, user, name);
}

const char *output_of(struct process *process) {
    if (finish(process)->status != 0) {
        const char *journal = finish(start_as("root", "journalctl -u afterlog -n 20"))->out.text;
        fail_msg("a script failed:\n%.1500s\n%.1500s\n%s", process->err.text, process->out.text,
                 journal);
    }
    return process->out.text;
}

struct job start_isolated_job(const char *arguments) {
    struct process *process = await_ready(
        start_as("root",
                 "echo $$; exec unshare --mount sh -ec 'mount -t tmpfs tmpfs /dev/shm; "
                 "exec setpriv --reuid alice --regid alice --init-groups ~alice/deaths %s'",
                 arguments));
    return (struct job){process, (int)strtol(process->out.text, NULL, 10)};
}

long service_number(const char *property) {
    return strtol(as_root("systemctl show --value -p %s afterlog.service", property), NULL, 10);
}

void await_stored_descriptors(int count) {
    await_condition("[ $(systemctl show --value -p NFileDescriptorStore afterlog.service) = %d ]",
                    count);
}

const json_t *await_incident(const char *user, const char *match) {
    const json_t *list = json_lines(
        as_user(user, "until afterlog list --json %s | grep .; do sleep 0.05; done", match));
    assert_int_equal(json_array_size(list), 1);
    const char *id = member_text(json_array_get(list, 0), "id");
    return json_array_get(json_lines(as_user(user, "afterlog show --json %s", id)), 0);
}

void assert_has_all_records(const json_t *incident) {
    const char *log = as_root("afterlog log --json %s", member_text(incident, "id"));
    assert_int_equal(count_in(log, "\"record "), 1000);
}

void assert_has_all_stacks(const json_t *incident) {
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
    assert_non_null(frame_in_any_thread(incident, "idle_worker"));
    assert_non_null(frame_in_any_thread(incident, "clock_watcher"));
}
