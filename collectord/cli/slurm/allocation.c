#include "collectord/cli/slurm/allocation.h"

#include <limits.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/output_file.h"
#include "collectord/store/archive_writer.h"

void allocation_read(struct jobs *jobs, const struct stores *stores, const char *number) {
    struct loader loader = loader_of(stores);
    auto_free char *member = string_printf("\"allocation\": \"%s\"", number);
    stores_list(stores, "", &jobs->catalog);
    catalog_select_by_text(&jobs->catalog, number, member);
    jobs_sort_out(jobs, &loader);
}

void allocation_export(const struct jobs *jobs, const char *folder) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    auto_free char *path = concat(folder, "/", host, ".tar", NULL);
    struct archive_writer writer;
    int fd = -1;
    for (const struct incident_facts *each = jobs->incidents;
         each < jobs->incidents + jobs->facts_count; each++) {
        if (strcmp(each->host, host) != 0)
            continue;
        if (fd < 0 && (fd = output_file_begin(path)) >= 0)
            archive_writer_init(&writer, fd, path, complain_of_damage);
        if (fd < 0)
            return;
        archive_writer_add(&writer, each->incident);
    }
    auto_free char *problem = fd < 0 ? NULL : archive_writer_finish(&writer);
    if (problem) {
        complain("cannot write %s: %s", path, problem);
        output_file_abandon(fd);
    } else if (fd >= 0) {
        output_file_commit(fd, path);
    }
}
