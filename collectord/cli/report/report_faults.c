#include "collectord/cli/report/report_faults.h"

#include <string.h>

#include "collectord/cli/times.h"
#include "collectord/model/amounts.h"
#include "shm/base/util.h"

#define FAULTS_SHOWN 3
#define FAULTS_SHOWN_IF_COMPACT 1
#define FAULTS_READ_MAX 64

/* The most important first. */
static const struct {
    enum blame blame;
    const char *words;
} blames[] = {
    {BLAME_HARDWARE, "points at the hardware"},
    {BLAME_PROGRAM, "points at the program"},
    {BLAME_DRIVER, "points at the driver or firmware"},
    {BLAME_EITHER, "may be the program or the hardware"},
    {BLAME_UNKNOWN, "cause unknown"},
    {BLAME_CONSEQUENCE, "only a consequence"},
    {BLAME_NONE, "harmless"},
};

static bool is_alike(const struct driver_fault *a, const struct driver_fault *b) {
    return strcmp(a->code, b->code) == 0 && strcmp(a->device, b->device) == 0 &&
           a->blame == b->blame && a->inferred == b->inferred;
}

/* How often faults like this one occurred, or 0 if an earlier one stands for it. */
static uint64_t folded_count(const struct driver_fault *faults, size_t fault_count, size_t index) {
    uint64_t count = 0;
    for (size_t i = 0; i < fault_count; i++) {
        if (!is_alike(&faults[i], &faults[index]))
            continue;
        if (i < index)
            return 0;
        count += faults[i].count ? faults[i].count : 1;
    }
    return count;
}

static void put_fault(struct screen *screen, const struct driver_fault *fault, uint64_t count,
                      const char *blame) {
    char time[LOCAL_TIME_SIZE];
    screen_printf(screen, STYLE_WARNING, "  GPU%s%s: %s, %s", *fault->device ? " " : "",
                  fault->device, fault->code, fault->meaning);
    screen_printf(screen, STYLE_PLAIN, ", at %.8s", local_clock_text(fault->time_ns, time));
    if (count > 1)
        screen_printf(screen, STYLE_PLAIN, " (%lu times)", count);
    screen_end_line(screen);
    screen_printf(screen, STYLE_STRONG, "    %s", blame);
    if (fault->inferred)
        screen_put(screen, STYLE_PLAIN, " (inferred from device and time)");
    if (strcmp(fault->action, "none") != 0)
        screen_printf(screen, STYLE_PLAIN, "; %s", fault->action);
    screen_end_line(screen);
}

void report_faults(struct screen *screen, const struct summary *summary) {
    const struct driver_fault *faults = summary->gpu_faults;
    size_t fault_count = min_size(summary->gpu_fault_count, FAULTS_READ_MAX);
    size_t room = screen->compact ? FAULTS_SHOWN_IF_COMPACT : FAULTS_SHOWN;
    size_t found = 0;
    for (size_t rank = 0; rank < ARRAY_SIZE(blames); rank++) {
        for (size_t i = 0; i < fault_count; i++) {
            uint64_t count =
                faults[i].blame == blames[rank].blame ? folded_count(faults, fault_count, i) : 0;
            if (count && found++ < room)
                put_fault(screen, &faults[i], count, blames[rank].words);
        }
    }
    if (found > room) {
        screen_printf(screen, STYLE_FAINT,
                      "  ... %zu more from the driver, in `afterlog show --json`", found - room);
        screen_end_line(screen);
    }
}

static void put_count(struct screen *screen, struct optional count, const char *what) {
    if (count.known)
        screen_printf(screen, STYLE_PLAIN, "; %ld %s", count.value, what);
}

void report_gpu_health(struct screen *screen, const struct summary *summary) {
    char sizes[2][AMOUNT_TEXT_SIZE];
    if (summary->gpu_count)
        screen_begin_section(screen);
    for (size_t at = 0; at < summary->gpu_count; at++) {
        const struct gpu_health *gpu = &summary->gpus[at];
        screen_printf(screen, STYLE_STRONG, "GPU %s:", gpu->device);
        const char *names[] = {gpu->model, gpu->uuid, gpu->serial, gpu->problem};
        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
            screen_printf(screen, STYLE_PLAIN, "%s%s", *names[i] ? " " : "", names[i]);
        if (gpu->memory_used.known)
            screen_printf(screen, STYLE_PLAIN, "; %s of %s in use",
                          size_text((uint64_t)gpu->memory_used.value, sizes[0]),
                          size_text((uint64_t)gpu->memory_total.value, sizes[1]));
        put_count(screen, gpu->uncorrected_errors, "uncorrected errors");
        put_count(screen, gpu->remapped_rows,
                  gpu->remap_pending ? "remapped, and more at a reset" : "remapped");
        if (gpu->links.known)
            screen_printf(screen, STYLE_PLAIN, "; %ld of %ld links up", gpu->links_up.value,
                          gpu->links.value);
        if (*gpu->throttling)
            screen_printf(screen, STYLE_PLAIN, "; throttled by %s", gpu->throttling);
        screen_end_line(screen);
    }
}
