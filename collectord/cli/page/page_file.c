#include "collectord/cli/page/page_file.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/output_file.h"

#define NAME_LENGTH_MAX 100

/* A name that no file has yet. The caller frees it. */
static char *name_after(const char *subject) {
    auto_free char *name = xstrndup(subject, NAME_LENGTH_MAX);
    for (char *each = name; *each; each++)
        if (!isalnum((unsigned char)*each) && !strchr(".-", *each))
            *each = '_';
    for (unsigned number = 1;; number++) {
        char *path = number == 1 ? string_printf("afterlog-%s" PAGE_SUFFIX, name)
                                 : string_printf("afterlog-%s-%u" PAGE_SUFFIX, name, number);
        struct stat status;
        if (lstat(path, &status) < 0)
            return path;
        free(path);
    }
}

bool page_save(const char *path, const char *subject,
               bool (*write_to)(FILE *out, const void *context), const void *context) {
    if (path ? strcmp(path, "-") == 0 : !isatty(STDOUT_FILENO))
        return write_to(stdout, context);
    auto_free char *chosen = path ? NULL : name_after(subject);
    if (!output_file_write(path ? path : chosen, write_to, context))
        return false;
    if (chosen)
        inform("wrote the page to %s; it holds text that jobs have logged", chosen);
    return true;
}
