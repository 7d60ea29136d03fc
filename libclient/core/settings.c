#include "libclient/core/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "libclient/core/console.h"
#include "libclient/core/switches.h"
#include "shm/base/procfs.h"
#include "shm/base/util.h"
#include "shm/format/site.h"
#include "shm/job/launch.h"

#define RING_SIZE_DEFAULT ((size_t)256 << 10)
#define RING_SIZE_MIN ((size_t)16 << 10)
#define RING_SIZE_MAX ((size_t)256 << 20)
#define HANG_TIMEOUT_MIN_MS 100
#define HANG_TIMEOUT_OFF UINT32_MAX
#define HANG_TIMEOUT_MAX_MS (720 * 3600e3)
#define DEFAULT_SIGNALS "SEGV,BUS,ILL,FPE,ABRT,TRAP,SYS,TERM,XCPU"
#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"

struct settings settings;

/* Until the settings are read, every call goes to the library, which reads them. */
uint64_t afterlog_gates_v1[8] = {AFTERLOG_GATE_CALL_,
                                 AFTERLOG_GATE_CALL_,
                                 AFTERLOG_GATE_CALL_,
                                 AFTERLOG_GATE_CALL_,
                                 AFTERLOG_GATE_CALL_,
                                 AFTERLOG_GATE_CALL_,
                                 [AFTERLOG_GATE_OF_TRACE_] = TRACE_GATE_UNREAD};

_Static_assert(AFTERLOG_LEVEL_TRACE == LEVEL_TRACE && AFTERLOG_LEVEL_OFF == LEVEL_OFF, "levels");

static uint64_t gate_for(enum level level) {
    if (!settings_reaches(AFTERLOG_THRESHOLD_RECORD, level))
        return AFTERLOG_GATE_CLOSED_;
    /* The inline path knows only the ordinary ring. */
    bool only_recorded = level < LEVEL_WARN &&
                         !settings_reaches(AFTERLOG_THRESHOLD_CONSOLE, level) &&
                         !settings_reaches(AFTERLOG_THRESHOLD_DUMP, level);
    return only_recorded && settings.allows_inline ? AFTERLOG_GATE_INLINE_ : AFTERLOG_GATE_CALL_;
}

void settings_set_level(enum afterlog_threshold threshold, int level) {
    store_relaxed(&settings.levels[threshold], level);
    for (enum level each = LEVEL_TRACE; each < LEVEL_OFF; each++)
        store_relaxed(&afterlog_gates_v1[each], gate_for(each));
}

static void complain(const char *name, const char *expected) {
    const char *parts[] = {"ignoring ", name, "=", variable(name), ": expected ", expected};
    console_notice(parts, ARRAY_SIZE(parts));
}

int settings_read_level(const char *name, int fallback) {
    const char *value = variable(name);
    int level = value ? level_parse(value) : fallback;
    if (level >= 0)
        return level;
    complain(name, "trace, debug, info, warn, error, fatal or off");
    return fallback;
}

static size_t read_ring_size(const char *name) {
    const char *value = variable(name);
    if (!value)
        return RING_SIZE_DEFAULT;
    char *unit;
    double size = strtod(value, &unit);
    unit += strspn(unit, " ");
    int letter = toupper((unsigned char)*unit);
    if (letter == 'K' || letter == 'M') {
        size *= letter == 'K' ? 1 << 10 : 1 << 20;
        unit += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || !(size >= 1 && size <= (double)RING_SIZE_MAX)) {
        complain(name, "a size up to 256M, such as 512K");
        return RING_SIZE_DEFAULT;
    }
    return size < (double)RING_SIZE_MIN ? RING_SIZE_MIN : round_up((size_t)size, RING_BLOCK_SIZE);
}

static uint32_t read_timeout_ms(const char *name) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1e3},   {"ms", 1},     {"s", 1e3},   {"sec", 1e3},
                 {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}};
    const char *value = variable(name);
    if (!value)
        return 0;
    if (strcasecmp(value, "off") == 0 || strcasecmp(value, "none") == 0)
        return HANG_TIMEOUT_OFF;
    char *unit;
    double number = strtod(value, &unit);
    for (size_t i = 0; unit != value && i < ARRAY_SIZE(units); i++) {
        double ms = number * units[i].ms;
        if (strcasecmp(unit + strspn(unit, " "), units[i].name) == 0 &&
            (ms == 0 || (ms >= HANG_TIMEOUT_MIN_MS && ms <= HANG_TIMEOUT_MAX_MS)))
            return ms == 0 ? HANG_TIMEOUT_OFF : (uint32_t)ms;
    }
    complain(name, "a time from 100ms to 720h, such as 90s or 10min");
    return 0;
}

static void read_hang_timeout(void) {
    uint32_t ms = read_timeout_ms("AFTERLOG_HANG_TIMEOUT");
    settings.is_unwatched = ms == HANG_TIMEOUT_OFF;
    settings.hang_timeout_ms = settings.is_unwatched ? 0 : ms;
    /* A script that waits for a busy child is not hung, so a run is watched as a whole. */
    if (settings.hang_timeout_ms)
        settings.hang_group = *settings.run ? hash_string(settings.run) : random_id();
}

static bool read_switch(const char *name) {
    int position = switch_parse(variable(name) ?: "on");
    if (position < 0)
        complain(name, "on or off");
    return position;
}

static bool add_signals(sigset_t *set, const char *list, bool allow_crashes) {
    for (size_t length; *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        if (length == strlen("none") && strncasecmp(list, "none", length) == 0)
            continue;
        int signal = signal_parse(list, length);
        if (signal < 0 || signal == SIGKILL || (signal_is_crash(signal) && !allow_crashes))
            return false;
        sigaddset(set, signal);
    }
    return true;
}

static void read_signals(sigset_t *set, const char *name, const char *fallback,
                         bool allow_crashes) {
    sigemptyset(set);
    if (variable(name) && add_signals(set, variable(name), allow_crashes))
        return;
    if (variable(name))
        complain(name, allow_crashes ? "none, or signals such as SEGV,ABRT,INT"
                                     : "signals that are not crashes, such as USR1,INT");
    sigemptyset(set);
    add_signals(set, fallback, true);
}

/* The path is made absolute, since the program may change directory. */
static void read_path(char *out, size_t size, const char *name, const char *fallback) {
    const char *value = variable(name);
    struct text path = text_over(out, size);
    if (value && value[0] != '/') {
        path.cut = !getcwd(out, size);
        path.length = path.cut ? 0 : strlen(out);
        text_append(&path, "/");
    }
    text_append(&path, value ? value : fallback);
    if (!path.cut)
        return;
    complain(name, "a shorter path");
    copy_string(out, size, fallback);
}

/* Such as "api,kernel" or "all,-api". Exclusions alone are taken from all. */
static unsigned read_trace_types(const char *name) {
    static const struct {
        const char *word;
        unsigned types;
    } kinds[] = {{"api", AFTERLOG_TRACE_API},
                 {"kernel", AFTERLOG_TRACE_KERNEL | AFTERLOG_TRACE_COPY | AFTERLOG_TRACE_SYNC},
                 {"span", AFTERLOG_TRACE_SPAN},
                 {"all", AFTERLOG_TRACE_ALL},
                 {"1", AFTERLOG_TRACE_ALL},
                 {"off", 0},
                 {"none", 0},
                 {"0", 0}};
    const char *at = variable(name);
    unsigned included = 0;
    unsigned excluded = 0;
    bool has_inclusion = false;
    while (at && *(at += strspn(at, ", \t\r\n"))) {
        bool excludes = *at == '-';
        at += excludes;
        size_t length = strcspn(at, ", \t\r\n-");
        size_t i = 0;
        while (i < ARRAY_SIZE(kinds) &&
               (strlen(kinds[i].word) != length || strncasecmp(at, kinds[i].word, length) != 0))
            i++;
        if (i == ARRAY_SIZE(kinds)) {
            complain(name, "off, all, or a list of api, kernel and span, such as all,-api");
            return 0;
        }
        *(excludes ? &excluded : &included) |= kinds[i].types;
        has_inclusion |= !excludes;
        at += length;
    }
    return (has_inclusion || !excluded ? included : AFTERLOG_TRACE_ALL) & ~excluded;
}

static enum tick_source choose_clock(void) {
#if defined(__x86_64__)
    /* The kernel takes the counter off this list when it finds it unstable. */
    char sources[256];
    read_small_file(CLOCK_SOURCES, sources, sizeof sources);
    if (!strstr(sources, "tsc "))
        return TICKS_MONOTONIC;
#endif
    return TICKS_COUNTER;
}

void settings_read(void) {
    /* First, since it also turns the complaints off. */
    settings.levels[AFTERLOG_THRESHOLD_CONSOLE] =
        settings_read_level("AFTERLOG_CONSOLE", LEVEL_WARN);
    settings.clock = choose_clock();
    const char *preloaded = variable("LD_PRELOAD");
    settings.is_under_valgrind = preloaded && strstr(preloaded, "vgpreload");
    /* Valgrind would report the inline path for reading past the end of a string. */
    settings.allows_inline = settings.clock == TICKS_COUNTER && !settings.is_under_valgrind;
    settings.ring_size = read_ring_size("AFTERLOG_RING_SIZE");
    read_path(settings.socket, sizeof settings.socket, "AFTERLOG_SOCKET", DEFAULT_SOCKET_PATH);
    read_path(settings.file, sizeof settings.file, "AFTERLOG_FILE", "");
    read_signals(&settings.fatal_signals, "AFTERLOG_SIGNALS", DEFAULT_SIGNALS, true);
    read_signals(&settings.dump_signals, "AFTERLOG_DUMP_SIGNALS", "none", false);
    copy_string(settings.run, sizeof settings.run, variable("AFTERLOG_RUN"));

    settings.traced_types = read_trace_types("AFTERLOG_TRACE");
    store_relaxed(&afterlog_gates_v1[AFTERLOG_GATE_OF_TRACE_], settings.traced_types);

    read_hang_timeout();
    settings.records_collectives = read_switch("AFTERLOG_COLLECTIVES");
    if (variable("AFTERLOG_RANK") && rank_parse(variable("AFTERLOG_RANK")) < 0)
        complain("AFTERLOG_RANK", "a number from 0");

    settings.levels[AFTERLOG_THRESHOLD_DUMP] =
        settings_read_level("AFTERLOG_DUMP_LEVEL", LEVEL_ERROR);
    settings_set_level(AFTERLOG_THRESHOLD_RECORD,
                       settings_read_level("AFTERLOG_LEVEL", LEVEL_DEBUG));
}
