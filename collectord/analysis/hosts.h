/* The evidence against each host, over many jobs. docs/cluster.md gives the rules. */
#pragma once

#include "collectord/analysis/outcomes.h"
#include "collectord/base/string_index.h"

/* The gravest last. Those from EVENT_FINDING on are evidence by themselves. */
enum event_kind {
    EVENT_BYSTANDER, /* it had ranks of a job that failed elsewhere */
    EVENT_FAILURE,   /* a program failed there first */
    EVENT_FINDING,
    EVENT_SILENT, /* its ranks left nothing */
    EVENT_WENT_DOWN,
    EVENT_HARDWARE,
    EVENT_KIND_COUNT,
};

enum host_advice {
    HOST_ADVICE_NONE,
    HOST_ADVICE_CHECK,
    HOST_ADVICE_DRAIN,
    HOST_ADVICE_COUNT,
};

extern const char *const event_kind_names[EVENT_KIND_COUNT];
/* NULL for HOST_ADVICE_NONE. */
extern const char *const host_advice_names[HOST_ADVICE_COUNT];

struct host_event {
    enum event_kind kind;
    int64_t time_ns;
    const struct job_outcome *outcome;  /* NULL for a process that was in no job */
    const struct incident_facts *facts; /* that shows it, or NULL */
    bool needs_drain;
    bool may_be_mistake; /* so it clears the program's other hosts, but accuses none */
};

struct host_gpu {
    const struct driver_fault *fault; /* its newest */
    size_t count;
};

struct host {
    const char *name;
    struct host_event *events; /* by time */
    size_t event_count;
    size_t job_count;
    size_t lone_program_count; /* that fail here and on no other host */
    struct host_gpu *gpus;     /* with faults, the most first */
    size_t gpu_count;
    char **evidence; /* sentences, the gravest first */
    size_t evidence_count;
    int64_t last_ns; /* of that evidence */
    uint64_t score;
    enum host_advice advice;
};

struct hosts {
    struct host *items; /* the most suspicious first */
    size_t count;
};

/* It reads no file, and points into its arguments. `lone` are the incidents of no job. */
struct hosts hosts_weigh(const struct job_outcomes *outcomes, const struct incident_facts *lone,
                         size_t lone_count);
void hosts_done(struct hosts *hosts);

/* For hosts.c: adds each host, with its events. */
void hosts_gather(struct hosts *hosts, const struct job_outcomes *outcomes,
                  const struct incident_facts *lone, size_t lone_count);
/* What happened, in a few words. The caller frees it. */
char *host_event_text(const struct host_event *event);
