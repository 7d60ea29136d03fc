#include "collectord/analysis/silent_hosts.h"

#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"

/* Slurm's name is seldom the whole host name, and may be another. mpirun copies the first node's.
 */
static bool find_host(const struct string_index *listed, const struct incident_facts *facts,
                      size_t *number) {
    auto_free char *short_name = xstrndup(facts->host, strcspn(facts->host, "."));
    return string_index_find(listed, facts->host, number) ||
           string_index_find(listed, short_name, number) ||
           (facts->node && string_index_find(listed, facts->node, number));
}

struct host_list job_silent_hosts(const struct job *job, size_t unknown_count) {
    const struct incident_facts *any = &job->incidents[job->count - 1];
    __attribute__((cleanup(host_list_done))) struct host_list all =
        host_list_parse(any->nodes ? any->nodes : "");
    __attribute__((cleanup(string_index_done))) struct string_index listed = {0};
    for (size_t i = 0; i < all.count; i++)
        string_index_add(&listed, all.names[i]);
    auto_free bool *is_heard = xcalloc(all.count + 1, sizeof *is_heard);
    size_t heard = 0;
    for (size_t i = 0, number; i < job->count; i++) {
        if (!find_host(&listed, &job->incidents[i], &number))
            return (struct host_list){0};
        heard += !is_heard[number];
        is_heard[number] = true;
    }
    /* Each node of a step has a task. Another launcher may leave nodes of its allocation unused. */
    size_t silent = all.count - heard;
    bool fits = strcmp(any->launch.launcher, "slurm") == 0
                    ? silent <= unknown_count
                    : silent * job->size == unknown_count * all.count;
    struct host_list found = {0};
    for (size_t i = 0;
         fits && listed.count == all.count && heard == job->host_count && i < all.count; i++)
        if (!is_heard[i])
            *array_push(found.names, found.count) = xstrdup(all.names[i]);
    return found;
}
