#include "libclient/adapters/cuda/profilers.h"

#include <afterlog.h>
#include <pthread.h>

#include "libclient/adapters/cuda/activity.h"
#include "libclient/adapters/cuda/cupti_library.h"
#include "libclient/adapters/cuda/notice.h"
#include "libclient/core/imports.h"
#include "shm/base/util.h"

/* Declared here, since the library may have it (13.0) though the headers do not. */
static CUptiResult (*subscribe_v2)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *, void *);
static CUpti_SubscriberHandle subscriber;

static void say(const char *text) {
    afterlog_log(AFTERLOG_LEVEL_INFO, "cuda", NULL, 0, NULL, "%s", text);
    notice("%s", text);
}

static void unsubscribe(void) {
    activity_give_up();
    cupti.Unsubscribe(subscriber);
    /* Else these would stay listed as in flight for good. */
    afterlog_trace_sync(AFTERLOG_ALL_DEVICES, AFTERLOG_ALL_STREAMS, afterlog_trace_last_launch());
    say("CUDA is no longer traced: the program's profiler has taken CUPTI");
}

static void step_aside(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, unsubscribe);
}

static CUptiResult on_subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                void *context) {
    step_aside();
    return cupti.Subscribe(handle, callback, context);
}

static CUptiResult on_subscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                   void *context, void *parameters) {
    step_aside();
    return subscribe_v2(handle, callback, context, parameters);
}

static CUptiResult on_register(CUpti_BuffersCallbackRequestFunc request,
                               CUpti_BuffersCallbackCompleteFunc complete) {
    if (activity_give_up())
        say("CUDA is traced without times from here on: the program's profiler has taken them");
    return cupti.ActivityRegisterCallbacks(request, complete);
}

void profilers_watch(CUpti_SubscriberHandle ours) {
    static const struct redirection redirections[] = {
        {"cuptiActivityRegisterCallbacks", on_register},
        {"cuptiSubscribe", on_subscribe},
        {"cuptiSubscribe_v2", on_subscribe_v2}};
    subscriber = ours;
    subscribe_v2 = cupti_symbol("cuptiSubscribe_v2");
    imports_redirect_others(cupti.Subscribe, redirections,
                            ARRAY_SIZE(redirections) - !subscribe_v2);
}
