/* The driver loads the library in $CUDA_INJECTION64_PATH and calls it, inside cuInit(). */
#include <afterlog.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "libclient/adapters/cuda/activity.h"
#include "libclient/adapters/cuda/calls.h"
#include "libclient/adapters/cuda/cupti_library.h"
#include "libclient/adapters/cuda/driver.h"
#include "libclient/adapters/cuda/functions.h"
#include "libclient/adapters/cuda/helper.h"
#include "libclient/adapters/cuda/notice.h"
#include "libclient/adapters/cuda/profilers.h"
#include "libclient/adapters/cuda/streams.h"
#include "libclient/core/switches.h"
#include "shm/base/util.h"

#define HAS_STATE_DOMAIN (CUDA_VERSION >= 12040)

static bool follows_work;
static bool is_child;

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        streams_add_context(data->context);
    else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        streams_remove_context(data->context);
    else if (id == CUPTI_CBID_RESOURCE_STREAM_CREATED)
        streams_add(data->context, data->resourceHandle.stream);
    else if (id == CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING)
        streams_remove(data->resourceHandle.stream);
}

static void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const CUpti_CallbackData *data) {
    if (helper_is_this_thread())
        return;
    if (data->callbackSite == CUPTI_API_ENTER)
        calls_enter(domain, id, data, follows_work && !is_child);
    else
        calls_exit(domain, id, data);
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data) {
    (void)unused;
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API)
        on_call(domain, id, data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE && !is_child)
        on_resource(id, data);
#if HAS_STATE_DOMAIN
    if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
        const char *message = ((const CUpti_StateData *)data)->notification.message;
        activity_stop();
        message = message ? message : "no reason given";
        notice("CUDA is no longer traced: CUPTI has shut down: %.*s", (int)strcspn(message, "\n"),
               message);
    }
#endif
    errno = saved_errno;
}

/* Also with tracing off, since any call but a getter may be the one that fails. */
static CUptiResult enable_calls(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain) {
    CUptiResult result = CUPTI_ERROR_NOT_SUPPORTED;
    for (CUpti_CallbackId id = 1; id < FUNCTION_ID_COUNT; id++) {
        const char *symbol = NULL;
        if (cupti.GetCallbackName(domain, id, &symbol) != CUPTI_SUCCESS || !symbol)
            continue;
        enum function_trait trait = function_trait_of(symbol);
        bool is_needed = calls_trace_queries || (trait != TRAIT_GETTER && trait != TRAIT_NO_STATUS);
        /* It may refuse single ones, which are obsolete. */
        if (is_needed && cupti.EnableCallback(true, subscriber, domain, id) == CUPTI_SUCCESS)
            result = CUPTI_SUCCESS;
    }
    return result;
}

static CUptiResult enable_callbacks(CUpti_SubscriberHandle subscriber) {
    static const CUpti_CallbackId resources[] = {
        CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_STREAM_CREATED, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING};
#if HAS_STATE_DOMAIN
    /* An older CUPTI refuses this one. */
    cupti.EnableCallback(true, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
#endif
    CUptiResult result = enable_calls(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    if (result == CUPTI_SUCCESS)
        result = enable_calls(subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    for (size_t i = 0; result == CUPTI_SUCCESS && i < ARRAY_SIZE(resources); i++)
        result = cupti.EnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE, resources[i]);
    return result;
}

static bool subscribe(void) {
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = cupti.Subscribe(&subscriber, on_callback, NULL);
    if (result == CUPTI_SUCCESS) {
        result = enable_callbacks(subscriber);
        if (result != CUPTI_SUCCESS)
            cupti.Unsubscribe(subscriber);
        else
            profilers_watch(subscriber);
    }
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        notice("CUDA is not traced: a profiler or debugger already holds CUPTI");
    else if (result != CUPTI_SUCCESS)
        notice("CUDA is not traced: CUPTI does not start: %s", cupti_result_name(result));
    return result == CUPTI_SUCCESS;
}

/* CUDA does not work there, and our locks may be held for ever. Its failed calls need none. */
static void become_child(void) {
    is_child = true;
}

static void start(void) {
    follows_work =
        afterlog_trace_is_on(AFTERLOG_TRACE_KERNEL | AFTERLOG_TRACE_COPY | AFTERLOG_TRACE_SYNC);
    calls_trace_queries = switch_parse(getenv("AFTERLOG_CUDA_QUERIES") ?: "off") == 1;
    pthread_atfork(NULL, NULL, become_child);
    driver_load();
    if (cupti_load() && subscribe() && follows_work)
        activity_start();
    helper_start();
    dlerror();
}

__attribute__((visibility("default"))) int InitializeInjection(void);

/* Always succeeds, so that nothing here can fail the program's cuInit(). */
int InitializeInjection(void) {
    static bool has_started;
    int saved_errno = errno;
    if (swap_if(&has_started, false, true))
        start();
    errno = saved_errno;
    return 1;
}
