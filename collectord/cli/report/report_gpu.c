#include "collectord/cli/report/report_gpu.h"

#include "collectord/base/memory.h"
#include "collectord/cli/times.h"
#include "collectord/model/json_values.h"
#include "shm/format/trace.h"

#define DEVICES_SHOWN 4

/* Launches of one name on one stream, in one state. */
struct launch_group {
    const json_t *first;
    const json_t *last;
    size_t count;
};

static void put_devices(struct screen *screen, const json_t *devices, size_t shown_max) {
    screen_put(screen, STYLE_STRONG, "GPU");
    size_t count = json_array_size(devices);
    for (size_t i = 0; i < min_size(count, shown_max); i++) {
        const json_t *device = json_array_get(devices, i);
        screen_printf(screen, STYLE_STRONG, "%s %lld", i ? "," : "",
                      member_integer(device, "device"));
        if (member_is_set(device, "name"))
            screen_printf(screen, STYLE_PLAIN, ": %s", member_text(device, "name"));
        if (member_is_set(device, "address"))
            screen_printf(screen, STYLE_FAINT, " (%s)", member_text(device, "address"));
    }
    if (count > shown_max)
        screen_printf(screen, STYLE_PLAIN, " and %zu more", count - shown_max);
    screen_end_line(screen);
}

static void put_failure(struct screen *screen, const char *label, const json_t *failure) {
    if (!json_is_object(failure))
        return;
    char time[LOCAL_TIME_SIZE];
    screen_printf(screen, STYLE_PLAIN, "  %s, at %s: ", label,
                  time_as_local_clock(member_text(failure, "time"), time));
    screen_printf(screen, STYLE_ALARM, "%s returned %lld%s%s", member_text(failure, "name"),
                  member_integer(failure, "result"), member_is_set(failure, "meaning") ? ", " : "",
                  member_text(failure, "meaning"));
    screen_end_line(screen);
}

static bool have_same(const json_t *a, const json_t *b, const char *key) {
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static void put_failures(struct screen *screen, const json_t *trace) {
    const json_t *first = json_object_get(trace, "first_failure");
    const json_t *fatal = json_object_get(trace, "fatal_failure");
    size_t width_max = screen->width_max;
    screen->width_max *= 2;
    bool is_one = have_same(first, fatal, "name") && have_same(first, fatal, "result");
    put_failure(screen, "First failed call", first);
    put_failure(screen, "First fatal error", is_one ? NULL : fatal);
    screen->width_max = width_max;
}

static bool is_alike(const json_t *a, const json_t *b) {
    return have_same(a, b, "name") && have_same(a, b, "device") && have_same(a, b, "stream") &&
           have_same(a, b, "result");
}

/* 0 for those that are the more likely to matter. */
static int state_of(const json_t *launch) {
    return member_integer(launch, "result") ? 0 : member_is_set(launch, "completed") ? 2 : 1;
}

static int compare_groups(const void *left, const void *right) {
    const json_t *a = ((const struct launch_group *)left)->first;
    const json_t *b = ((const struct launch_group *)right)->first;
    int order = COMPARE(state_of(a), state_of(b));
    /* Of unfinished work the oldest was running. Of finished work the newest is the nearest. */
    int by_age = COMPARE(member_integer(a, "launch"), member_integer(b, "launch"));
    return order ? order : state_of(a) == 2 ? -by_age : by_age;
}

static int compare_numbers(const void *a, const void *b) {
    return COMPARE(member_integer(((const struct launch_group *)a)->first, "launch"),
                   member_integer(((const struct launch_group *)b)->first, "launch"));
}

static size_t group_launches(const json_t *launches, bool folds, struct launch_group **groups) {
    size_t count = 0;
    size_t index;
    const json_t *launch;
    json_array_foreach (launches, index, launch) {
        size_t at = folds && index < SLOT_COUNT ? 0 : count;
        while (at < count && !is_alike((*groups)[at].first, launch))
            at++;
        if (at == count)
            array_push(*groups, count)->first = launch;
        (*groups)[at].last = launch;
        (*groups)[at].count++;
    }
    return count;
}

static void put_group(struct screen *screen, const struct launch_group *group, bool has_queues) {
    static const char *const states[] = {"failed", "in flight", "finished"};
    const json_t *launch = group->first;
    char time[LOCAL_TIME_SIZE];
    screen_printf(screen, STYLE_FAINT, "    %s #%lld ",
                  time_as_local_clock(member_text(launch, "time"), time),
                  member_integer(launch, "launch"));
    screen_printf(screen, state_of(launch) == 2 ? STYLE_PLAIN : STYLE_WARNING, "%-9s ",
                  states[state_of(launch)]);
    if (has_queues)
        screen_printf(screen, STYLE_FAINT, "GPU %lld stream %s ", member_integer(launch, "device"),
                      member_text(launch, "stream"));
    if (group->count > 1)
        screen_printf(screen, STYLE_PLAIN, "%zu x ", group->count);
    screen_put(screen, STYLE_STRONG, member_text(launch, "name"));
    if (group->count > 1)
        screen_printf(screen, STYLE_FAINT, ", the last #%lld",
                      member_integer(group->last, "launch"));
    screen_end_line(screen);
}

static void put_heading(struct screen *screen, const json_t *trace) {
    size_t count = json_array_size(json_object_get(trace, "launches"));
    json_int_t unlisted = member_integer(trace, "unlisted");
    if (member_is_set(trace, "overtaken")) {
        screen_printf(screen, STYLE_PLAIN, "  Later launches have overwritten %s",
                      count ? "any that came before these" : "any that were in flight");
    } else if (!count && !unlisted) {
        screen_put(screen, STYLE_PLAIN, "  No launch since the last synchronization");
    } else if (!count) {
        screen_printf(screen, STYLE_PLAIN,
                      "  No recent launch is unsynchronized; up to %lld older, not kept, may be",
                      unlisted);
    } else {
        screen_printf(screen, STYLE_PLAIN, "  %zu launch%s since the %s", count,
                      count == 1 ? "" : "es",
                      member_is_set(trace, "last_sync") ? "last synchronization" : "start");
        if (unlisted)
            screen_printf(screen, STYLE_PLAIN, ", and up to %lld not kept", unlisted);
        if (count > 1)
            screen_put(screen, STYLE_PLAIN, "; a fault could be from any");
    }
    screen_end_line(screen);
}

static void put_launches(struct screen *screen, const json_t *trace, size_t lines_max) {
    const json_t *launches = json_object_get(trace, "launches");
    put_heading(screen, trace);
    auto_free struct launch_group *groups = NULL;
    size_t count =
        group_launches(launches, lines_max && json_array_size(launches) > lines_max, &groups);
    size_t shown = lines_max && count > lines_max ? lines_max - 1 : count;
    if (shown < count) {
        qsort(groups, count, sizeof *groups, compare_groups);
        qsort(groups, shown, sizeof *groups, compare_numbers);
    }
    bool has_queues = json_array_size(json_object_get(trace, "devices")) > 1;
    size_t left_out = 0;
    for (size_t i = 0; i < count; i++) {
        has_queues |= !have_same(groups->first, groups[i].first, "stream") ||
                      !have_same(groups->first, groups[i].first, "device");
        left_out += i < shown ? 0 : groups[i].count;
    }
    for (size_t i = 0; i < shown; i++)
        put_group(screen, &groups[i], has_queues || !lines_max);
    if (left_out) {
        screen_printf(screen, STYLE_FAINT, "    ... %zu more, in `afterlog show --all`", left_out);
        screen_end_line(screen);
    }
}

void report_gpu(struct screen *screen, const json_t *trace, size_t lines_max) {
    const json_t *devices = json_object_get(trace, "devices");
    bool has_launched = member_integer(trace, "last_launch");
    if (!json_array_size(devices) && !has_launched && !member_is_set(trace, "first_failure"))
        return;
    screen_begin_section(screen);
    put_devices(screen, devices, lines_max ? DEVICES_SHOWN : SIZE_MAX);
    put_failures(screen, trace);
    if (has_launched)
        put_launches(screen, trace, lines_max);
}

json_t *report_gpu_json(json_t *trace) {
    json_t *section = trace ? json_copy(trace) : json_null();
    json_object_del(section, "totals");
    return section;
}
