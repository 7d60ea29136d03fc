#include "collectord/base/options.h"

#include <fcntl.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"

int next_option(int argc, char **argv, const char *letters, const struct option *options) {
    int option = getopt_long(argc, argv, letters, options, NULL);
    const char *word = argv[optind - 1];
    if (option == ':')
        complain("%s needs a value; see --help", word);
    else if (option == '?' && optopt && strncmp(word, "--", 2) != 0)
        complain("unknown option -%c; see --help", optopt);
    else if (option == '?')
        complain("unknown option %s; see --help", word);
    return option == ':' ? '?' : option;
}

bool load_settings(struct config *config, const char *path, const char *preface) {
    char buffer[2 * PATH_MAX];
    struct text error = text_over(buffer, sizeof buffer);
    int result = config_load(config, path, &error);
    if (result < 0)
        complain("%s%s", preface, error.data);
    return result == 0;
}

void fill_standard_descriptors(void) {
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close_fd(&fd);
}
