#include "collectord/daemon/outputs/lost_report.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/fsuid.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/segment_file.h"
#include "shm/format/lost_segments.h"
#include "shm/format/names.h"

static void report_file(int directory, const char *name, bool of_all_users) {
    auto_close int fd = open_if_shared_memory(directory, name, O_RDONLY | O_NOFOLLOW);
    struct stat status;
    if (fstat(fd, &status) < 0 || (!of_all_users && status.st_uid != geteuid()))
        return;
    auto_free char *proper_name = string_printf(LOST_SEGMENTS_PREFIX "%u", status.st_uid);
    /* As its owner, since the service may not remove other users' files. */
    setfsuid(status.st_uid);
    bool is_taken = strcmp(name, proper_name) == 0 && unlinkat(directory, name, 0) == 0;
    setfsuid(geteuid());
    struct lost_segments lost;
    if (is_taken && pread(fd, &lost, sizeof lost, 0) == sizeof lost)
        complain("uid %u: while no collector ran, the records of %" PRIu64 " ended processes were "
                 "removed to keep " SEGMENT_DIRECTORY " free; %" PRIu64
                 " of them had a failure or an error",
                 status.st_uid, lost.failed + lost.other, lost.failed);
}

void report_lost_segments(bool of_all_users) {
    auto_closedir DIR *names = opendir(SEGMENT_DIRECTORY);
    for (const char *name; (name = listing_next(names));)
        if (starts_with(name, LOST_SEGMENTS_PREFIX))
            report_file(dirfd(names), name, of_all_users);
}
