#include "collectord/cli/report/report_gpu.h"

#include "collectord/base/memory.h"
#include "collectord/cli/times.h"
#include "shm/format/trace.h"

#define DEVICES_SHOWN 4

/* Those that are the more likely to matter come first. */
enum launch_state {
    LAUNCH_FAILED,
    LAUNCH_IN_FLIGHT,
    LAUNCH_FINISHED,
};

/* Launches of one name on one stream, in one state. */
struct launch_group {
    const struct gpu_launch *first;
    const struct gpu_launch *last;
    size_t count;
};

static void put_devices(struct screen *screen, const struct trace *trace, size_t shown_max) {
    screen_put(screen, STYLE_STRONG, "GPU");
    size_t count = trace->device_count;
    for (size_t i = 0; i < min_size(count, shown_max); i++) {
        const struct gpu_device *device = &trace->devices[i];
        screen_printf(screen, STYLE_STRONG, "%s %ld", i ? "," : "", device->device);
        if (*device->name)
            screen_printf(screen, STYLE_PLAIN, ": %s", device->name);
        if (*device->address)
            screen_printf(screen, STYLE_FAINT, " (%s)", device->address);
    }
    if (count > shown_max)
        screen_printf(screen, STYLE_PLAIN, " and %zu more", count - shown_max);
    screen_end_line(screen);
}

static void put_failure(struct screen *screen, const char *label,
                        const struct failed_call *failure) {
    char time[LOCAL_TIME_SIZE];
    screen_printf(screen, STYLE_PLAIN, "  %s, at %s: ", label,
                  local_clock_text(failure->time_ns, time));
    screen_printf(screen, STYLE_ALARM, "%s returned %ld%s%s", failure->name, failure->result,
                  *failure->meaning ? ", " : "", failure->meaning);
    screen_end_line(screen);
}

static bool is_same_failure(const struct failed_call *first, const struct failed_call *other) {
    return first && strcmp(first->name, other->name) == 0 && first->result == other->result;
}

static void put_failures(struct screen *screen, const struct trace *trace) {
    const struct failed_call *first = trace->first_failure;
    const struct failed_call *fatal = trace->fatal_failure;
    size_t width_max = screen->width_max;
    screen->width_max *= 2;
    if (first)
        put_failure(screen, "First failed call", first);
    if (fatal && !is_same_failure(first, fatal))
        put_failure(screen, "First fatal error", fatal);
    if (!fatal && trace->last_failure && !is_same_failure(first, trace->last_failure))
        put_failure(screen, "Last failed call", trace->last_failure);
    screen->width_max = width_max;
}

static bool is_same_queue(const struct gpu_launch *a, const struct gpu_launch *b) {
    return a->device == b->device && a->stream == b->stream;
}

static bool is_alike(const struct gpu_launch *a, const struct gpu_launch *b) {
    return strcmp(a->name, b->name) == 0 && is_same_queue(a, b) &&
           a->result.known == b->result.known && a->result.value == b->result.value;
}

static enum launch_state state_of(const struct gpu_launch *launch) {
    return launch->result.value   ? LAUNCH_FAILED
           : launch->completed_ns ? LAUNCH_FINISHED
                                  : LAUNCH_IN_FLIGHT;
}

static int compare_numbers(const void *a, const void *b) {
    return COMPARE(((const struct launch_group *)a)->first->launch,
                   ((const struct launch_group *)b)->first->launch);
}

static int compare_groups(const void *a, const void *b) {
    enum launch_state state = state_of(((const struct launch_group *)a)->first);
    int order = COMPARE(state, state_of(((const struct launch_group *)b)->first));
    /* Of unfinished work the oldest was running. Of finished work the newest is the nearest. */
    return order ? order : state == LAUNCH_FINISHED ? compare_numbers(b, a) : compare_numbers(a, b);
}

static size_t group_launches(const struct trace *trace, bool folds, struct launch_group **groups) {
    size_t count = 0;
    for (size_t i = 0; i < trace->launch_count; i++) {
        const struct gpu_launch *launch = &trace->launches[i];
        size_t at = folds && i < SLOT_COUNT ? 0 : count;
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
    const struct gpu_launch *launch = group->first;
    char time[LOCAL_TIME_SIZE];
    screen_printf(screen, STYLE_FAINT, "    %s #%lu ", local_clock_text(launch->time_ns, time),
                  launch->launch);
    screen_printf(screen, state_of(launch) == LAUNCH_FINISHED ? STYLE_PLAIN : STYLE_WARNING,
                  "%-9s ", states[state_of(launch)]);
    if (has_queues)
        screen_printf(screen, STYLE_FAINT, "GPU %ld stream 0x%lx ", launch->device, launch->stream);
    if (group->count > 1)
        screen_printf(screen, STYLE_PLAIN, "%zu x ", group->count);
    screen_put(screen, STYLE_STRONG, launch->name);
    if (group->count > 1)
        screen_printf(screen, STYLE_FAINT, ", the last #%lu", group->last->launch);
    screen_end_line(screen);
}

static void put_heading(struct screen *screen, const struct trace *trace) {
    size_t count = trace->launch_count;
    uint64_t unlisted = trace->unlisted;
    if (trace->overtaken) {
        screen_printf(screen, STYLE_PLAIN, "  Later launches have overwritten %s",
                      count ? "any that came before these" : "any that were in flight");
    } else if (!count && !unlisted) {
        screen_put(screen, STYLE_PLAIN, "  No launch since the last synchronization");
    } else if (!count) {
        screen_printf(screen, STYLE_PLAIN,
                      "  No recent launch is unsynchronized; up to %lu older, not kept, may be",
                      unlisted);
    } else {
        screen_printf(screen, STYLE_PLAIN, "  %zu launch%s since the %s", count,
                      count == 1 ? "" : "es",
                      trace->last_sync_ns ? "last synchronization" : "start");
        if (unlisted)
            screen_printf(screen, STYLE_PLAIN, ", and up to %lu not kept", unlisted);
        if (count > 1)
            screen_put(screen, STYLE_PLAIN, "; a fault could be from any");
    }
    screen_end_line(screen);
}

static void put_launches(struct screen *screen, const struct trace *trace, size_t lines_max) {
    put_heading(screen, trace);
    auto_free struct launch_group *groups = NULL;
    size_t count = group_launches(trace, lines_max && trace->launch_count > lines_max, &groups);
    size_t shown = lines_max && count > lines_max ? lines_max - 1 : count;
    if (shown < count) {
        qsort(groups, count, sizeof *groups, compare_groups);
        qsort(groups, shown, sizeof *groups, compare_numbers);
    }
    bool has_queues = trace->device_count > 1;
    size_t left_out = 0;
    for (size_t i = 0; i < count; i++) {
        has_queues |= !is_same_queue(groups->first, groups[i].first);
        left_out += i < shown ? 0 : groups[i].count;
    }
    for (size_t i = 0; i < shown; i++)
        put_group(screen, &groups[i], has_queues || !lines_max);
    if (left_out) {
        screen_printf(screen, STYLE_FAINT, "    ... %zu more, in `afterlog show --all`", left_out);
        screen_end_line(screen);
    }
}

void report_gpu(struct screen *screen, const struct trace *trace, size_t lines_max) {
    if (!trace || (!trace->device_count && !trace->last_launch && !trace->first_failure))
        return;
    screen_begin_section(screen);
    put_devices(screen, trace, lines_max ? DEVICES_SHOWN : SIZE_MAX);
    put_failures(screen, trace);
    if (trace->last_launch)
        put_launches(screen, trace, lines_max);
}
