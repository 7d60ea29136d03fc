/* A verdict in one sentence, and its parts. The caller frees each text. */
#pragma once

#include "collectord/analysis/groups.h"

/* The frame that stands for the program's line, or NULL. */
const struct stack_frame *facts_program_frame(const struct incident_facts *facts);
/* " in main (solver.c:12)", or "". */
char *describe_line(const struct incident_facts *facts);
/* The same for a rank that is known at that moment, with the line of a child that is at work. */
char *describe_stuck_line(const struct rank *rank, enum moment moment);
/* ": MESSAGE", shortened, or "" for NULL. */
char *describe_message(const char *message);
/* "exited with code 3 in main (solver.c:12): MESSAGE" */
char *describe_failure(const struct incident_facts *facts, const char *message);

/* How and where the likeliest suspect failed. It must have an incident. */
char *headline_of_failure(const struct finding *finding);
/* Where the groups of ranks are. */
char *headline_of_places(const struct finding *finding, const struct rank_group *groups,
                         size_t count);
