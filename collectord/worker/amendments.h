/* Adds to a process's stored incidents what only its end has shown. */
#pragma once

#include "collectord/worker/state.h"

void amend_after_death(struct worker *worker);
