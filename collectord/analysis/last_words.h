/* Reads from an incident's log why its process ended, and how long it had been silent. */
#pragma once

#include "collectord/analysis/facts.h"

/* Thread-safe. Sets *problem, which the caller frees, if the file is damaged. */
struct last_words last_words_read(const struct incident_facts *facts, char **problem);
