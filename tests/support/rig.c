#include "tests/support/rig.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "collectord/cli/service.h"

struct rig rig;

/* The tests' own launcher must not become that of the programs under test. */
static void clear_inherited_settings(void) {
    static const char *const prefixes[] = {
        "AFTERLOG_", "SLURM_",        "OMPI_",          "PMI",      "PBS_", "LSB_",  "FLUX_",
        "PALS_",     "TORCHELASTIC_", "XDG_STATE_HOME", "NO_COLOR", "MAKE", "MFLAGS"};
    for (size_t at = 0; environ[at];) {
        const char *name = format("%.*s", (int)strcspn(environ[at], "="), environ[at]);
        bool inherited = false;
        for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
            inherited |= strncmp(name, prefixes[i], strlen(prefixes[i])) == 0;
        if (inherited)
            unsetenv(name);
        else
            at++;
    }
}

static void prepare_once(void) {
    static bool prepared;
    if (prepared)
        return;
    prepared = true;
    clear_inherited_settings();
    /* The archive's test of a GPU runs far from where it was built. */
    const char *source = getenv("TEST_SOURCE") ?: SOURCE_DIR;
    const char *build = getenv("TEST_BUILD") ?: BUILD_DIR;
    setenv("SOURCE", source, 1);
    setenv("BUILD", build, 1);
    setenv("PATH", format("%s/bin:%s/programs:%s", build, build, getenv("PATH")), 1);
    setenv("TZ", "UTC", 1);
    setenv("LC_ALL", "C", 1);
    signal(SIGPIPE, SIG_IGN);
    struct rlimit core;
    getrlimit(RLIMIT_CORE, &core);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, core.rlim_max});
    rig.has_own_shm = geteuid() == 0 && unshare(CLONE_NEWNS) == 0 &&
                      mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
    /* Else a busy machine would add findings to the reports. */
    if (rig.has_own_shm)
        mount("tmpfs", "/proc/pressure", "tmpfs", 0, "");
    rig.has_own_var_tmp =
        rig.has_own_shm && !starts_with(source, "/var/tmp/") && !starts_with(build, "/var/tmp/");
}

int rig_setup(void **state) {
    (void)state;
    prepare_once();
    copy_string(rig.folder, sizeof rig.folder, "/tmp/afterlog-test-XXXXXX");
    if (!mkdtemp(rig.folder) || chmod(rig.folder, 0755) < 0 || chdir(rig.folder) < 0)
        return -1;
    snprintf(rig.socket, sizeof rig.socket, "%s/collector.sock", rig.folder);
    setenv("AFTERLOG_SOCKET", rig.socket, 1);
    setenv("HOME", rig.folder, 1);
    setenv("TMPDIR", rig.folder, 1);
    rig.collector = NULL;
    if (rig.has_own_var_tmp && mount("tmpfs", "/var/tmp", "tmpfs", 0, "") < 0)
        return -1;
    return rig.has_own_shm ? mount("tmpfs", SEGMENT_DIRECTORY, "tmpfs", 0, "size=4g") : 0;
}

static const char *segment_pattern(void) {
    char buffer[SEGMENT_PATH_SIZE];
    struct text prefix = text_over(buffer, sizeof buffer);
    text_append_segment_prefix(&prefix, rig.socket);
    return format("%s*", prefix.data);
}

size_t count_segments(void) {
    return count_in(shell("find /dev/shm -maxdepth 1 -name '%s'", segment_pattern()), "\n");
}

int rig_teardown(void **state) {
    (void)state;
    /* A collector that stops in good order gives the sanitizers their say on leaks. */
    bool collector_ok = true;
    processes_close_inputs();
    if (rig.collector && !rig.collector->reaped) {
        kill(rig.collector->pid, SIGCONT);
        const char *log = end_with(rig.collector, SIGTERM)->err.text;
        collector_ok = WIFEXITED(rig.collector->status) && !strstr(log, "Sanitizer") &&
                       !strstr(log, "runtime error") && !strstr(log, " died");
        if (!collector_ok)
            print_error("the collector did not end well:\n%.3000s", log);
    }
    processes_release();
    umount2("store", MNT_DETACH);
    /* A collector that ranks have shared may outlive them by a moment. */
    shell("cd /; until rm -rf '%s'; do :; done; find /dev/shm -maxdepth 1 -name '%s' -delete",
          rig.folder, segment_pattern());
    processes_release();
    if (rig.has_own_shm)
        umount2(SEGMENT_DIRECTORY, MNT_DETACH);
    if (rig.has_own_var_tmp)
        umount2("/var/tmp", MNT_DETACH);
    return chdir("/") == 0 && collector_ok ? 0 : -1;
}

static void write_settings(const char *settings) {
    FILE *file = fopen("collector.ini", "we");
    assert_non_null(file);
    fprintf(file, "[store]\ndir = %s/store\n[collector]\nsocket = %s\n%s\n", rig.folder, rig.socket,
            settings);
    fclose(file);
}

void await_log(const char *text) {
    await_text(rig.collector, &rig.collector->err, text);
}

void reload_collector_with(const char *settings) {
    write_settings(settings);
    /* So that an earlier reload's line does not count. */
    char *earlier;
    while ((earlier = strstr(rig.collector->err.text, "reloaded the")))
        *earlier = 'R';
    kill(rig.collector->pid, SIGHUP);
    await_log("reloaded the");
    service_report_change();
}

json_t *collector_status(const char *as_user) {
    return json_array_get(json_lines(shell("%s afterlog status --json", as_user)), 0);
}

void share_programs(void) {
    skip_unless_root();
    shell("mkdir bin; cp $BUILD/bin/afterlog $BUILD/programs/*-static bin");
}

void start_collector_with(const char *wrapper, const char *settings) {
    write_settings(settings);
    rig.collector = start("%s afterlog-collectord --config collector.ini", wrapper);
    /* Its log must never fill the pipe while a test waits for something else. */
    fcntl(rig.collector->err.fd, F_SETPIPE_SZ, 1 << 20);
    await_log("listening on");
}

void start_collector(void) {
    start_collector_with("", "");
}

int settle(void) {
    struct message answer;
    assert_int_equal(service_ask(rig.socket, (struct message){.type = MESSAGE_SYNC}, &answer), 0);
    return answer.value;
}

json_t *json_lines(const char *text) {
    json_t *values = keep_json(json_array());
    for (size_t length; *text; text += length + 1) {
        length = strcspn(text, "\n");
        json_t *value = json_loadb(text, length, 0, NULL);
        if (!value || !text[length])
            fail_msg("not a line of JSON: %.300s", text);
        json_array_append_new(values, value);
    }
    return values;
}

json_t *incidents(void) {
    if (rig.collector && !rig.collector->reaped)
        assert_int_equal(settle(), 0);
    return json_lines(shell("mkdir -p store; afterlog list --json --dir store"));
}

json_t *incident_at(const json_t *list, size_t index) {
    assert_in_range(index + 1, 1, json_array_size(list));
    return json_array_get(json_lines(shell("afterlog show --json --dir store %s",
                                           member_text(json_array_get(list, index), "id"))),
                          0);
}

json_t *newest_incident(size_t count) {
    const json_t *list = incidents();
    if (json_array_size(list) != count)
        fail_msg("not %zu incidents: %s", count, as_text(list));
    return incident_at(list, count - 1);
}

json_t *only_incident(void) {
    return newest_incident(1);
}

json_t *records_of(const json_t *incident) {
    return json_lines(shell("afterlog log --json --dir store %s", member_text(incident, "id")));
}

const char *as_text(const json_t *json) {
    auto_free char *text = json_dumps(json, JSON_ENCODE_ANY);
    return format("%s", text ? text : "(nothing)");
}

const char *message_at(const json_t *records, size_t index) {
    return member_text(json_array_get(records, index), "message");
}

const json_t *faulting_thread(const json_t *incident) {
    size_t index;
    const json_t *thread;
    json_array_foreach (json_object_get(incident, "threads"), index, thread) {
        if (member_is_set(thread, "faulting"))
            return thread;
    }
    fail_msg("no faulting thread in %.3000s", as_text(incident));
    return NULL;
}

const json_t *frame_in(const json_t *thread, const char *function) {
    return element_with(json_object_get(thread, "frames"), "function", function);
}

const json_t *frame_in_any_thread(const json_t *incident, const char *function) {
    size_t index;
    const json_t *thread;
    json_array_foreach (json_object_get(incident, "threads"), index, thread) {
        if (frame_in(thread, function))
            return frame_in(thread, function);
    }
    return NULL;
}

int marked_line(const char *file, const char *mark) {
    return (int)strtol(shell("grep -n 'line: %s ' \"$SOURCE/tests/programs/%s\"", mark, file), NULL,
                       10);
}

void assert_faulted_at(const json_t *incident, const char *function, const char *file,
                       const char *mark) {
    const json_t *frame = frame_in(faulting_thread(incident), function);
    if (!frame)
        fail_msg("no frame of %s in %.3000s", function, as_text(faulting_thread(incident)));
    assert_string_equal(path_base(member_text(frame, "file")), path_base(file));
    assert_number(frame, "line", marked_line(file, mark));
}

void assert_numbered_records(const json_t *incident, size_t count) {
    size_t found = 0;
    size_t index;
    const json_t *record;
    const json_t *records = records_of(incident);
    json_array_foreach (records, index, record) {
        if (strncmp(member_text(record, "message"), "record ", strlen("record ")) == 0)
            assert_string_equal(message_at(records, index), format("record %zu", found++));
    }
    assert_int_equal(found, count);
}
