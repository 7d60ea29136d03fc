#include "collectord/analysis/hosts.h"

#include <math.h>
#include <sys/param.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/amounts.h"

#define NAMED_PROGRAMS_MAX 3
#define NAMED_GPUS_MAX 2
/* That any host of a sound cluster is accused for its programs' failures. */
#define CHANCE_MAX 0.01
/* One reboot finds all of its jobs within this time. */
#define SAME_BOOT_NS (60 * NS_PER_SECOND)
#define SEVERAL_HOSTS SIZE_MAX

const char *const host_advice_names[HOST_ADVICE_COUNT] = {NULL, "check", "drain"};

/* They only order hosts that have the same advice. */
static const uint64_t weights[EVENT_KIND_COUNT] = {[EVENT_FAILURE] = 10,
                                                   [EVENT_FINDING] = 10,
                                                   [EVENT_SILENT] = 10,
                                                   [EVENT_WENT_DOWN] = 30,
                                                   [EVENT_HARDWARE] = 100};

__attribute__((format(printf, 3, 4))) static void
add_evidence(struct host *host, enum host_advice advice, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    *array_push(host->evidence, host->evidence_count) = string_vprintf(format, arguments);
    va_end(arguments);
    host->advice = MAX(host->advice, advice);
}

struct tally {
    size_t count;
    const struct host_event *newest;
    enum host_advice advice;
};

/* Those of a GPU are counted apart. */
static struct tally tally_of(struct host *host, enum event_kind kind) {
    struct tally tally = {.advice = HOST_ADVICE_CHECK};
    for (size_t i = 0; i < host->event_count; i++) {
        const struct host_event *event = &host->events[i];
        if (event->kind != kind)
            continue;
        host->score += weights[kind];
        host->last_ns = MAX(host->last_ns, event->time_ns);
        tally.advice = event->needs_drain ? HOST_ADVICE_DRAIN : tally.advice;
        if (kind == EVENT_HARDWARE && event->facts->broken_gpu)
            continue;
        tally.count++;
        tally.newest = event;
    }
    return tally;
}

static int compare_gpus(const void *left, const void *right) {
    const struct host_gpu *a = left;
    const struct host_gpu *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count)
                                : strcmp(a->fault->device, b->fault->device);
}

static void weigh_hardware(struct host *host) {
    __attribute__((cleanup(string_index_done))) struct string_index devices = {0};
    struct tally memory = tally_of(host, EVENT_HARDWARE);
    for (size_t i = 0; i < host->event_count; i++) {
        const struct host_event *event = &host->events[i];
        if (event->kind != EVENT_HARDWARE || !event->facts->broken_gpu)
            continue;
        size_t number = string_index_add(&devices, event->facts->broken_gpu->device);
        struct host_gpu *gpu = number < host->gpu_count ? &host->gpus[number]
                                                        : array_push(host->gpus, host->gpu_count);
        *gpu = (struct host_gpu){event->facts->broken_gpu, gpu->count + 1};
    }
    if (host->gpu_count)
        qsort(host->gpus, host->gpu_count, sizeof *host->gpus, compare_gpus);
    for (size_t i = 0; i < min_size(host->gpu_count, NAMED_GPUS_MAX); i++) {
        const struct host_gpu *gpu = &host->gpus[i];
        add_evidence(host, memory.advice, "GPU %s failed under %zu job%s: %s, %s",
                     gpu->fault->device, gpu->count, plural(gpu->count), gpu->fault->code,
                     gpu->fault->meaning);
    }
    if (host->gpu_count > NAMED_GPUS_MAX)
        add_evidence(host, memory.advice, "%zu GPUs have faults", host->gpu_count);
    if (memory.count)
        add_evidence(host, memory.advice, "its memory failed under %zu job%s", memory.count,
                     plural(memory.count));
}

static void weigh_losses(struct host *host) {
    size_t boots = 0;
    int64_t boot_ns = 0;
    for (size_t i = 0; i < host->event_count; i++)
        if (host->events[i].kind == EVENT_WENT_DOWN &&
            host->events[i].time_ns > boot_ns + SAME_BOOT_NS) {
            boots++;
            boot_ns = host->events[i].time_ns;
        }
    /* Once may be a power cut, or a slip of the hand. */
    size_t jobs = tally_of(host, EVENT_WENT_DOWN).count;
    if (jobs)
        add_evidence(host, boots > 1 ? HOST_ADVICE_DRAIN : HOST_ADVICE_CHECK,
                     "it went down %zu time%s, with %zu job%s", boots, plural(boots), jobs,
                     plural(jobs));
    if ((jobs = tally_of(host, EVENT_SILENT).count))
        add_evidence(
            host, HOST_ADVICE_CHECK,
            "it left nothing of %zu job%s whose other ranks lost it, or its store is missing", jobs,
            plural(jobs));
}

static void weigh_findings(struct host *host) {
    struct tally findings = tally_of(host, EVENT_FINDING);
    auto_free char *text = findings.count ? host_event_text(findings.newest) : NULL;
    if (text)
        add_evidence(host, findings.advice, "it had trouble in %zu job%s, last: %s", findings.count,
                     plural(findings.count), text);
}

struct program {
    size_t host; /* the index of the only one on which it fails, or SEVERAL_HOSTS */
    const struct host_event *newest; /* of the failures that count, or NULL */
};

static struct program *find_programs(const struct hosts *hosts, size_t *count) {
    __attribute__((cleanup(string_index_done))) struct string_index names = {0};
    struct program *programs = NULL;
    for (size_t i = 0; i < hosts->count; i++)
        for (size_t j = 0; j < hosts->items[i].event_count; j++) {
            const struct host_event *event = &hosts->items[i].events[j];
            bool has_failed_everywhere = event->outcome && event->outcome->cause == CAUSE_COMMON;
            if (!event->outcome || (event->kind != EVENT_FAILURE && !has_failed_everywhere))
                continue;
            /* By its name alone, since copies of one program in several folders fail alike. */
            size_t number = string_index_add(&names, path_base(event->outcome->program));
            if (number >= *count)
                array_push(programs, *count)->host = i;
            programs[number] =
                (struct program){programs[number].host == i ? i : SEVERAL_HOSTS,
                                 event->may_be_mistake ? programs[number].newest : event};
        }
    return programs;
}

/* That a Poisson count with this mean reaches `count`. */
static double chance_of(size_t count, double mean) {
    double below = 0;
    for (size_t i = 0; i < count && mean > 0; i++)
        below += exp((double)i * log(mean) - mean - lgamma((double)i + 1));
    return mean > 0 ? 1 - below : 0;
}

/* Every broken program fails somewhere, so a host must have more of them than the others have. */
static void weigh_programs(struct hosts *hosts) {
    size_t count = 0;
    auto_free struct program *programs = find_programs(hosts, &count);
    auto_free char **names = xcalloc(hosts->count + 1, sizeof *names);
    auto_free int64_t *newest_ns = xcalloc(hosts->count + 1, sizeof *newest_ns);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = programs[i].host;
        if (at == SEVERAL_HOSTS || !programs[i].newest)
            continue;
        total++;
        newest_ns[at] = MAX(newest_ns[at], programs[i].newest->time_ns);
        if (hosts->items[at].lone_program_count++ < NAMED_PROGRAMS_MAX)
            names[at] = reconcat(names[at], names[at] ?: "", names[at] ? ", " : "",
                                 path_base(programs[i].newest->outcome->program), NULL);
    }
    for (size_t i = 0; i < hosts->count; i++) {
        struct host *host = &hosts->items[i];
        size_t own = host->lone_program_count;
        auto_free char *named = names[i];
        if (own < 2 || hosts->count < 2)
            continue;
        double usual = (double)(total - own) / (double)(hosts->count - 1);
        double chance = chance_of(own, usual) * (double)hosts->count;
        bool stands_out = chance < CHANCE_MAX;
        host->score += own * (stands_out ? weights[EVENT_FAILURE] : 1);
        /* In a large cluster many hosts have a few, and those are not worth a word. */
        if (chance >= 1)
            continue;
        host->last_ns = MAX(host->last_ns, newest_ns[i]);
        add_evidence(host, stands_out ? HOST_ADVICE_CHECK : HOST_ADVICE_NONE,
                     "%zu programs have failed here and on no other host (%s%s)%s", own, named,
                     own > NAMED_PROGRAMS_MAX ? ", ..." : "",
                     stands_out ? "" : ", which may be chance");
    }
}

static int compare_hosts(const void *left, const void *right) {
    const struct host *a = left;
    const struct host *b = right;
    return a->advice != b->advice ? COMPARE(b->advice, a->advice)
           : a->score != b->score ? COMPARE(b->score, a->score)
                                  : strverscmp(a->name, b->name);
}

struct hosts hosts_weigh(const struct job_outcomes *outcomes, const struct incident_facts *lone,
                         size_t lone_count) {
    struct hosts hosts = {0};
    hosts_gather(&hosts, outcomes, lone, lone_count);
    for (size_t i = 0; i < hosts.count; i++) {
        weigh_hardware(&hosts.items[i]);
        weigh_losses(&hosts.items[i]);
        weigh_findings(&hosts.items[i]);
    }
    weigh_programs(&hosts);
    if (hosts.count)
        qsort(hosts.items, hosts.count, sizeof *hosts.items, compare_hosts);
    return hosts;
}

void hosts_done(struct hosts *hosts) {
    for (size_t i = 0; i < hosts->count; i++) {
        struct host *host = &hosts->items[i];
        for (size_t j = 0; j < host->evidence_count; j++)
            free(host->evidence[j]);
        free(host->evidence);
        free(host->events);
        free(host->gpus);
    }
    free(hosts->items);
    *hosts = (struct hosts){0};
}
