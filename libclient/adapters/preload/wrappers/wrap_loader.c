/*
 * The loader prints a missing symbol and exits by raw system calls. Up to glibc 2.36 it first
 * passes the error to this function of libc's, which ends the process unless dlopen() or dlsym()
 * catches it. That is not known here, so the text is only left where the collector can find it.
 */
#include "libclient/adapters/lookup.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/crash/evidence.h"

/* The start of glibc's struct dl_exception. */
struct loader_error {
    const char *object;
    const char *text;
};

typedef void error_raiser(int code, const struct loader_error *error, const char *occasion);

static void note_error(const struct loader_error *error, const char *occasion) {
    struct evidence *evidence = process_is_known() ? evidence_final() : NULL;
    if (!evidence || !swap_if(&evidence->state, EVIDENCE_FREE, EVIDENCE_WRITING))
        return;
    const char *parts[] = {occasion, error->object, error->text};
    struct text message = text_over(evidence->message, sizeof evidence->message);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (!parts[i] || !*parts[i])
            continue;
        text_append(&message, message.length ? ": " : "");
        text_append(&message, parts[i]);
    }
    evidence_publish(evidence, EVIDENCE_FREE);
}

error_raiser wrap_signal_exception WRAPPER(_dl_signal_exception);
void wrap_signal_exception(int code, const struct loader_error *error, const char *occasion) {
    if (preload_is_on) {
        struct guard guard;
        guard_begin(&guard);
        note_error(error, occasion);
        guard_end(&guard);
    }
    ((error_raiser *)lookup_next("_dl_signal_exception"))(code, error, occasion);
}
