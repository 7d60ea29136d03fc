#include "collectord/store/running_list.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/format.h"
#include "collectord/store/reader.h"
#include "collectord/store/writer.h"
#include "shm/base/clock.h"
#include "shm/format/names.h"

#define LIST_SIZE_MAX ((off_t)16 << 20)

static int store_lost_job(int folder, struct summary *job) {
    job->time_ns = clock_ns(CLOCK_REALTIME);
    return store_write_summary(folder, record_copy(&summary_record, job));
}

static int store_lost_jobs(int folder, const char *name, const char *boot,
                           void (*on_lost)(const struct summary *job)) {
    auto_free char *problem = NULL;
    auto_free char *text =
        file_read(open_regular(folder, name, O_RDONLY | O_NOFOLLOW), name, LIST_SIZE_MAX, &problem)
            .data;
    json_auto_t *list = text ? json_loads(text, 0, NULL) : NULL;
    if (strcmp(json_string_value(json_object_get(list, "boot")) ?: boot, boot) == 0)
        return 0;
    const json_t *jobs = json_object_get(list, "jobs");
    int result = 0;
    for (size_t i = 0; result == 0 && i < json_array_size(jobs); i++) {
        auto_free char *damage = NULL;
        auto_summary struct summary *job = summary_decode(json_array_get(jobs, i), false, &damage);
        if (job && job->launch && incident_id_is_valid(job->id) &&
            (result = store_lost_job(folder, job)) == 0)
            on_lost(job);
    }
    return result;
}

static int write_list(int folder, const char *name, const struct running_list *list) {
    json_t *jobs = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(jobs, summary_encode(list->jobs[i]));
    json_auto_t *json = json_pack("{ss so}", "boot", list->boot, "jobs", jobs);
    auto_free char *text = json_dumps(json, JSON_COMPACT);
    auto_free char *aside = concat(name, ".new", NULL);
    unlinkat(folder, aside, 0);
    auto_close int fd = openat(folder, aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && text && dprintf(fd, "%s\n", text) > 0 && fsync(fd) == 0 &&
        renameat(folder, aside, folder, name) == 0)
        return 0;
    int error = errno;
    unlinkat(folder, aside, 0);
    return -error;
}

int running_list_replace(int folder, const struct running_list *list,
                         void (*on_lost)(const struct summary *job)) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    auto_free char *name = concat(RUNNING_LIST_PREFIX, host, NULL);
    int result = store_lost_jobs(folder, name, list->boot, on_lost);
    /* A list that is out of date would speak against the node, and a missing one says nothing. */
    if (result == 0 && (!list->count || (result = write_list(folder, name, list)) < 0) &&
        unlinkat(folder, name, 0) < 0)
        return result;
    fsync(folder);
    return result;
}
