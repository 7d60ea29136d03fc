/* A script failed because srun or mpirun did, and the cause is among tasks that left nothing. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

bool rule_only_launcher(const struct job *job, struct finding *finding) {
    const struct incident_facts *end = job->size == 1 ? job->ranks->ending.facts : NULL;
    if (!end || !facts_is_launchers_exit(end))
        return false;
    finding->example = end;
    finding->headline = string_printf("%s exited with code %d, and its tasks left no incident here",
                                      path_base(end->program), end->exit_code);
    return true;
}
