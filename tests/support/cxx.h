/* What holds for the C++ test programs however they were built. */
#pragma once

#include "tests/support/rig.h"

/* `program` is a build of cxx_records.cpp. */
void assert_cxx_records(const char *program);
void assert_cxx_checks(const char *program);

/* Runs it under a collector, and returns its last incident. */
const json_t *incident_of(const char *command, const struct process **ended);

/* `what` is "" for none. */
void assert_uncaught(const json_t *incident, const char *type, const char *what);

/* `program` plays the scenarios of cxx_uncaught.cpp. */
void assert_tells_uncaught_from_caught(const char *program);
