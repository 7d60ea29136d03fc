#include "collectord/cli/report/report_faults.h"

#include <string.h>

#include "collectord/cli/times.h"
#include "collectord/model/json_values.h"
#include "shm/base/util.h"

#define FAULTS_SHOWN 3
#define FAULTS_SHOWN_IF_COMPACT 1
#define FAULTS_READ_MAX 64

/* In the order in which they deserve the room. */
static const struct {
    const char *blame;
    const char *words;
} verdicts[] = {
    {"hardware", "points at the hardware"},
    {"program", "points at the program"},
    {"driver", "points at the driver or firmware"},
    {"either", "may be the program or the hardware"},
    {"unknown", "cause unknown"},
    {"consequence", "only a consequence"},
    {"none", "harmless"},
};

static bool is_alike(const json_t *a, const json_t *b) {
    static const char *const keys[] = {"code", "device", "blame"};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (strcmp(member_text(a, keys[i]), member_text(b, keys[i])) != 0)
            return false;
    return member_is_set(a, "inferred") == member_is_set(b, "inferred");
}

/* 0 for a fault that an earlier one stands for. */
static uint64_t folded_count(const json_t *faults, size_t index) {
    uint64_t count = 0;
    for (size_t i = 0; i < min_size(json_array_size(faults), FAULTS_READ_MAX); i++) {
        const json_t *each = json_array_get(faults, i);
        if (!is_alike(each, json_array_get(faults, index)))
            continue;
        if (i < index)
            return 0;
        count += member_integer(each, "count") > 1 ? (uint64_t)member_integer(each, "count") : 1;
    }
    return count;
}

static void put_fault(struct screen *screen, const json_t *fault, uint64_t count,
                      const char *verdict) {
    char time[LOCAL_TIME_SIZE];
    screen_printf(screen, STYLE_WARNING, "  GPU%s%s: %s, %s",
                  member_is_set(fault, "device") ? " " : "", member_text(fault, "device"),
                  member_text(fault, "code"), member_text(fault, "meaning"));
    screen_printf(screen, STYLE_PLAIN, ", at %.8s",
                  time_as_local_clock(member_text(fault, "time"), time));
    if (count > 1)
        screen_printf(screen, STYLE_PLAIN, " (%lu times)", count);
    screen_end_line(screen);
    screen_printf(screen, STYLE_STRONG, "    %s", verdict);
    if (member_is_set(fault, "inferred"))
        screen_put(screen, STYLE_PLAIN, " (inferred from device and time)");
    if (strcmp(member_text(fault, "action"), "none") != 0)
        screen_printf(screen, STYLE_PLAIN, "; %s", member_text(fault, "action"));
    screen_end_line(screen);
}

void report_faults(struct screen *screen, const json_t *summary) {
    const json_t *faults = json_object_get(summary, "gpu_faults");
    size_t room = screen->compact ? FAULTS_SHOWN_IF_COMPACT : FAULTS_SHOWN;
    size_t found = 0;
    for (size_t rank = 0; rank < ARRAY_SIZE(verdicts); rank++) {
        for (size_t i = 0; i < min_size(json_array_size(faults), FAULTS_READ_MAX); i++) {
            const json_t *fault = json_array_get(faults, i);
            if (strcmp(member_text(fault, "blame"), verdicts[rank].blame) != 0)
                continue;
            uint64_t count = folded_count(faults, i);
            if (count && found++ < room)
                put_fault(screen, fault, count, verdicts[rank].words);
        }
    }
    if (found > room) {
        screen_printf(screen, STYLE_FAINT,
                      "  ... %zu more from the driver, in `afterlog show --json`", found - room);
        screen_end_line(screen);
    }
}
