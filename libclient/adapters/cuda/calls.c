#include "libclient/adapters/cuda/calls.h"

#include "libclient/adapters/cuda/errors.h"
#include "libclient/adapters/cuda/functions.h"
#include "libclient/adapters/cuda/helper.h"
#include "libclient/adapters/cuda/work.h"
#include "shm/base/util.h"

static __thread struct caller {
    unsigned depth;
    struct afterlog_trace outermost;
    unsigned work_depth; /* of the call that `work` belongs to; 0: none */
    struct work work;
    /* Ended after the outermost call has failed, or the kernel would pass for the failed call. */
    struct afterlog_trace refused;
    int refusal;
    bool has_work;         /* the outermost call has */
    const char *may_retry; /* the function that failed last, unless it was to launch or wait */
} this_thread;

bool calls_trace_queries;
static bool has_met_fatal_error;

static void end_refused_launch(struct caller *caller) {
    afterlog_trace_end(caller->refused, caller->refusal);
    caller->refused = (struct afterlog_trace){0};
}

void calls_enter(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data,
                 bool follows_work) {
    struct caller *caller = &this_thread;
    if (++caller->depth == 1) {
        struct function function = function_of(domain, id, data->functionName);
        if (function.trait == TRAIT_ENDS_CONTEXT)
            helper_flush(false);
        caller->has_work = false;
        caller->outermost = function.trait != TRAIT_POLL || calls_trace_queries
                                ? afterlog_trace_api(function.name)
                                : (struct afterlog_trace){0};
    }
    caller->has_work |= domain == CUPTI_CB_DOMAIN_DRIVER_API && operation_is_known(id);
    if (follows_work && domain == CUPTI_CB_DOMAIN_DRIVER_API && !caller->work_depth &&
        work_begin(&caller->work, id, data))
        caller->work_depth = caller->depth;
}

static void end_work(struct caller *caller, int result) {
    caller->work_depth = 0;
    if (result && caller->work.trace.launch) {
        end_refused_launch(caller);
        caller->refused = caller->work.trace;
        caller->refusal = result;
    } else {
        afterlog_trace_end(caller->work.trace, 0);
    }
    work_end(&caller->work, result);
}

/* Returns the result as the trace is to have it. */
static int judge(struct caller *caller, struct function function, struct failure failure) {
    int result = failure.code;
    if (!error_is_fatal(result)) {
        if (error_is_benign(result) || function.trait == TRAIT_GETTER)
            return 0;
        error_tell(function.name, failure, false);
        caller->may_retry = caller->has_work ? NULL : function.name;
        return result;
    }
    if (!load_relaxed(&has_met_fatal_error) && swap_if(&has_met_fatal_error, false, true)) {
        /* The marker must not list a launch that never was, and should know which have finished. */
        if (caller->refused.launch)
            error_tell(function.name, failure, false);
        end_refused_launch(caller);
        helper_flush(true);
    }
    error_tell(function.name, failure, true);
    return result;
}

/* Each of these has the size as its second argument. 0 for any other. */
static size_t allocation_size(const char *name, const CUpti_CallbackData *data) {
    static const char *const names[] = {"cudaMalloc", "cudaMallocAsync", "cudaMallocFromPoolAsync",
                                        "cuMemAlloc", "cuMemAllocAsync", "cuMemAllocFromPoolAsync",
                                        "cuMemCreate"};
    for (size_t i = 0; data->functionParams && i < ARRAY_SIZE(names); i++)
        if (strcmp(name, names[i]) == 0)
            return ((const cuMemAlloc_v2_params *)data->functionParams)->bytesize;
    return 0;
}

/* Libraries probe so, and PyTorch's allocator frees its cache and asks again. */
static void withdraw_failure(struct caller *caller) {
    afterlog_trace_retried(caller->may_retry);
    caller->may_retry = NULL;
}

void calls_exit(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    struct caller *caller = &this_thread;
    /* The call in which the driver loaded us has an exit and no entry. */
    if (!caller->depth)
        return;
    struct function function = function_of(domain, id, data->functionName);
    const int *returned = function.trait == TRAIT_NO_STATUS ? NULL : data->functionReturnValue;
    int result = returned ? *returned : 0;
    if (caller->work_depth == caller->depth)
        end_work(caller, result);
    if (--caller->depth)
        return;
    if (result)
        result = judge(caller, function,
                       (struct failure){result, domain == CUPTI_CB_DOMAIN_RUNTIME_API,
                                        allocation_size(function.name, data)});
    else if (function.name == caller->may_retry)
        withdraw_failure(caller);
    end_refused_launch(caller);
    afterlog_trace_end(caller->outermost, result);
}
