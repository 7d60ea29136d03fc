#include "collectord/cli/page/page_file.h"

#include <ctype.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/output_file.h"
#include "collectord/cli/page/verdict_page.h"

#define JOB_NAME_LENGTH_MAX 100

/* A name that no file has yet. The caller frees it. */
static char *name_after(const struct job *job) {
    auto_free char *name = xstrndup(job->name, JOB_NAME_LENGTH_MAX);
    for (char *each = name; *each; each++)
        if (!isalnum((unsigned char)*each) && !strchr(".-", *each))
            *each = '_';
    for (unsigned number = 1;; number++) {
        char *path = number == 1 ? string_printf("afterlog-job-%s" PAGE_SUFFIX, name)
                                 : string_printf("afterlog-job-%s-%u" PAGE_SUFFIX, name, number);
        struct stat status;
        if (lstat(path, &status) < 0)
            return path;
        free(path);
    }
}

static bool write_page(FILE *out, const void *verdict) {
    verdict_page_write(out, verdict);
    return true;
}

bool page_save(const struct verdict *verdict, const char *path) {
    if (path ? strcmp(path, "-") == 0 : !isatty(STDOUT_FILENO)) {
        verdict_page_write(stdout, verdict);
        return true;
    }
    auto_free char *chosen = path ? NULL : name_after(verdict->job);
    if (!output_file_write(path ? path : chosen, write_page, verdict))
        return false;
    if (chosen)
        inform("wrote the page to %s; it holds the job's log text", chosen);
    return true;
}
