#include "collectord/daemon/amender.h"

#include <errno.h>

#include "collectord/base/files.h"
#include "collectord/store/folders.h"

static int amend_as_user(const struct amendment *amendment, const char *store) {
    if (identity_assume(amendment->identity) < 0)
        return EXIT_FAILURE;
    subprocess_die_with_parent();
    auto_close int folder = store_open_own_folder(store);
    bool succeeded = true;
    for (size_t i = 0; i < amendment->count; i++) {
        int result =
            store_amend_summary(folder, amendment->ids[i], amendment->change, amendment->context);
        /* Retention or its user may have deleted it. */
        succeeded &= result == 0 || (result == -ENOENT && folder >= 0);
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

void amender_start(struct subprocess *amender, const struct collector *collector,
                   const struct amendment *amendment) {
    pid_t pid =
        subprocess_fork(amender, collector->event, collector->config->store_timeout_ms, NULL, 0);
    if (pid == 0)
        _exit(amend_as_user(amendment, collector->config->dir));
    if (pid < 0)
        amender->on_end(amender->context, pid);
}
