#include "collectord/cli/change.h"

#include <errno.h>
#include <sys/wait.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/identity.h"
#include "collectord/cli/service.h"
#include "collectord/model/format.h"
#include "collectord/store/folders.h"
#include "collectord/store/incident_info.h"
#include "collectord/store/writer.h"

struct request {
    enum change change;
    struct blob stacks;
};

static int change_as_owner(const struct incident *incident, const struct request *request) {
    struct stat status;
    auto_close int handle = incident_open_parent(incident);
    if (handle < 0 || fstat(handle, &status) < 0)
        return handle < 0 ? handle : -errno;
    int result =
        geteuid() ? 0
                  : identity_assume(&(struct identity){.uid = status.st_uid, .gid = status.st_gid});
    if (result < 0)
        return result;
    if (request->change == CHANGE_STACKS) {
        auto_close int folder = openat(handle, ".", FOLDER_FLAGS);
        return store_replace_file(folder, incident->id, STACKS_FILE, request->stacks);
    }
    return request->change == CHANGE_REMOVE
               ? incident_info_remove(handle, incident->id, true)
               : incident_info_mark_kept(handle, incident->id, request->change == CHANGE_KEEP);
}

static bool apply(const struct incident *incident, const struct request *request) {
    static const char *const verbs[] = {[CHANGE_REMOVE] = "delete",
                                        [CHANGE_KEEP] = "keep",
                                        [CHANGE_RELEASE] = "release",
                                        [CHANGE_STACKS] = "symbolize"};
    enum change change = request->change;
    if (incident->packed) {
        complain("cannot %s incident %s: it is in the archive %s, and afterlog changes no archive",
                 verbs[change], incident->id, incident->packed->archive);
        return false;
    }
    pid_t child = fork();
    if (child == 0)
        _exit(-change_as_owner(incident, request));
    int status;
    int error = child < 0 || waitpid(child, &status, 0) < 0 ? errno
                : WIFEXITED(status)                         ? WEXITSTATUS(status)
                                                            : EINTR;
    if (error)
        complain("cannot %s incident %s: %s (in %s)", verbs[change], incident->id,
                 error == ENOTEMPTY ? "its folder holds a file that afterlog did not write"
                 : error == ENOENT  ? "its folder holds no incident"
                                    : strerror(error),
                 incident->path);
    return !error;
}

bool change_incident(const struct incident *incident, enum change change) {
    return apply(incident, &(struct request){.change = change});
}

bool change_stacks(const struct incident *incident, const struct stacks *stacks) {
    struct request request = {CHANGE_STACKS, stacks_to_blob(stacks)};
    auto_free char *text = request.stacks.data;
    return apply(incident, &request);
}

int change_incidents(const struct stores *stores, char **ids, enum change change) {
    size_t changed = 0;
    size_t count = 0;
    for (; ids[count]; count++) {
        __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
        const struct incident *incident = stores_find(stores, ids[count], &catalog);
        changed += incident && change_incident(incident, change);
    }
    if (changed)
        service_report_change();
    return changed == count ? EXIT_SUCCESS : EXIT_FAILURE;
}
