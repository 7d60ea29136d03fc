/* The C++ exception that an incident is about. */
#pragma once

#include "collectord/worker/capture.h"

/* Sets the summary's `exception`, or leaves it null. The stacks must have been found. */
void summary_set_exception(struct incident_files *files, const struct capture_request *request);
