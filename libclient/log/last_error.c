#include "libclient/log/last_error.h"

#include <errno.h>

#include "libclient/core/thread.h"
#include "libclient/include/afterlog.h"
#include "shm/base/util.h"
#include "shm/format/decode.h"

void last_error_set(const char *message) {
    struct thread *thread = thread_get();
    if (!thread)
        return;
    thread->last_error->is_deferred = false;
    copy_string(thread->last_error->message, sizeof thread->last_error->message, message);
}

/* The format is copied too, since its library may be gone by then. */
bool last_error_defer(const char *format, const void *arguments, size_t size) {
    const struct thread *thread = thread_peek();
    size_t format_size = strlen(format) + 1;
    if (!thread || size + format_size > sizeof thread->last_error->deferred)
        return false;
    struct last_error *error = thread->last_error;
    memcpy(mempcpy(error->deferred, arguments, size), format, format_size);
    error->arguments_size = size;
    error->is_deferred = true;
    return true;
}

const char *afterlog_last_error(void) {
    const struct thread *thread = thread_peek();
    if (!thread)
        return "";
    struct last_error *error = thread->last_error;
    if (error->is_deferred) {
        int saved_errno = errno;
        error->is_deferred = false;
        struct text message = text_over(error->message, sizeof error->message);
        decode_message(&message, error->deferred + error->arguments_size, error->deferred,
                       error->arguments_size);
        text_mark_cut(&message);
        errno = saved_errno;
    }
    return error->message;
}
