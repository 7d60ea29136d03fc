#include <limits.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/output_file.h"
#include "collectord/cli/service.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/store/archive_writer.h"
#include "config/config.h"

static const char help[] =
    "Usage: afterlog export [OPTION]... [JOB]\n"
    "\n"
    "Writes a job's incidents as one tar archive, which --dir accepts in place of a store. A\n"
    "number means all of its steps and restarts.\n" HELP_ON_JOB "\n" HELP_ON_DIR
    "  -o, --output FILE   write there rather than to standard output; %h is the host's name,\n"
    "                      and with it a node that has no incident of the job is no "
    "error\n" HELP_ON_NO_REDACT;

struct request {
    struct stores stores;
    const char *name;   /* NULL: the newest */
    const char *output; /* NULL: stdout */
    char host[HOST_NAME_MAX + 1];
};

/* The caller frees it. */
static char *output_path(const struct request *request) {
    size_t size = strlen(request->output) * HOST_NAME_MAX + 1;
    struct text path = text_over(xmalloc(size), size);
    text_append_for_host(&path, request->output);
    return path.data;
}

static int write_archive(const struct request *request, const struct jobs *jobs,
                         const struct job *picked) {
    auto_free char *path = request->output ? output_path(request) : NULL;
    int fd = path ? output_file_begin(path) : STDOUT_FILENO;
    if (fd < 0)
        return EXIT_FAILURE;
    struct archive_writer writer;
    archive_writer_init(&writer, fd, path, complain_of_damage);
    for (const struct job *job = jobs->items; job < jobs->items + jobs->count; job++)
        if (request->name ? job_is_named(job, request->name) : job == picked)
            for (size_t i = 0; i < job->count && !writer.problem; i++)
                archive_writer_add(&writer, job->incidents[i].incident);
    auto_free char *problem = archive_writer_finish(&writer);
    if (problem) {
        complain("cannot write %s: %s", path ? path : "the output", problem);
        if (path)
            output_file_abandon(fd);
        return EXIT_FAILURE;
    }
    if (path && !output_file_commit(fd, path))
        return EXIT_FAILURE;
    if (path)
        inform("wrote %zu %s of job %s to %s", writer.count,
               writer.count == 1 ? "incident" : "incidents",
               request->name ? request->name : picked->name, path);
    if (writer.masked)
        inform("%zu %s masked in the archive; --no-redact keeps the original", writer.masked,
               writer.masked == 1 ? "secret was" : "secrets were");
    return writer.met_damage ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int export(const struct request *request, char **arguments) {
    /* Right after a job, its last incidents are still on their way to the disk. */
    struct message answer;
    if (!request->stores.count)
        service_ask(service_socket_path(), (struct message){.type = MESSAGE_SYNC}, &answer);
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {.catalog.unpacks_attachments = true};
    if (!jobs_read_one(&jobs, &request->stores, request->name))
        return EXIT_FAILURE;
    /* One task that fails can end the step that gathers from all the nodes. */
    if (request->output && strstr(request->output, HOST_MARK) && !jobs_find(&jobs, request->name)) {
        inform("%s has no incident of %s%s, so it writes no archive", request->host,
               request->name ? "job " : "a job", request->name ? request->name : "");
        return EXIT_SUCCESS;
    }
    const struct job *picked = jobs_pick(&jobs, arguments);
    return picked ? write_archive(request, &jobs, picked) : EXIT_FAILURE;
}

int verb_export(int argc, char **argv) {
    static const struct option options[] = {{"dir", required_argument, NULL, 'D'},
                                            {"directory", required_argument, NULL, 'D'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct request request = {0};
    while (next_verb_option(argc, argv, ":D:o:h", options, help, &request.stores))
        request.output = strcmp(optarg, "-") == 0 ? NULL : optarg;
    request.name = argv[optind];
    if (request.name && !expect_no_arguments(argv + optind + 1))
        return EXIT_USAGE;
    if (!request.output && isatty(STDOUT_FILENO)) {
        complain("an archive is not for a terminal; give -o FILE, or redirect the output");
        return EXIT_USAGE;
    }
    gethostname(request.host, sizeof request.host - 1);
    return export(&request, argv + optind);
}
