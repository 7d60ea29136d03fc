/*
 * Doubles of the driver and of CUPTI, built against the real headers. A program replays calls into
 * the first, which tells the second if somebody has loaded it. $CUDA_DOUBLE chooses a misbehaviour.
 */
#pragma once

#include <cupti.h>
#include <stdbool.h>
#include <stdlib.h>

/* A kernel, a copy or a memset. */
struct device_work {
    CUpti_ActivityKind kind;
    const char *name;
    CUpti_ActivityMemcpyKind direction;
    uint64_t bytes;
    uint64_t ns; /* 0: it gets no times */
    uint32_t graph;
    bool never_ends;
    uint32_t device;
    uint32_t correlation;
};

/* cuda.h leaves this to the driver. */
struct CUctx_st {
    uint32_t device;
};

struct call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    CUpti_CallbackData data;
};

/* What CUPTI's double sets when it is loaded. */
extern struct cupti_hooks {
    void (*call_back)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    void (*record)(const struct device_work *work);
    void (*await_delivery)(void);
    size_t (*count_callbacks)(void);
} cupti_hooks;

extern __thread CUcontext current_context;

static inline bool double_is(const char *behaviour) {
    const char *chosen = getenv("CUDA_DOUBLE");
    return chosen && strcmp(chosen, behaviour) == 0;
}

/* Loads $CUDA_INJECTION64_PATH. */
void replay_init(void);
void replay_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
struct call replay_enter(CUpti_CallbackDomain domain, CUpti_CallbackId id, const char *name,
                         const void *parameters, const char *symbol);
void replay_exit(struct call call, int result);
/* In the call that this thread is in. */
void replay_work(struct device_work work);
/* Returns once every record so far has been delivered, without causing that. */
void replay_await_delivery(void);
/* Waits for a listener. */
void replay_log(unsigned level, const char *message);
