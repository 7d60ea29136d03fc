/* Slurm's short form of a list of hosts, "login,gpu[01-04,17]". */
#pragma once

#include <stddef.h>

#define HOST_LIST_MAX 65536

struct host_list {
    char **names;
    size_t count;
};

/* Empty if the text is malformed, or has more than HOST_LIST_MAX hosts. */
struct host_list host_list_parse(const char *text);
/* "n2, n3", or the first few and a count. The caller frees it. */
char *host_list_text(const struct host_list *list);
void host_list_done(struct host_list *list);
