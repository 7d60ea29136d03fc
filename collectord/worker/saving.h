/* Decides what is due to be saved, and whether it may be. */
#pragma once

#include "collectord/worker/state.h"

/* The segment is mapped. Fills in the outcome. */
void worker_do_work(struct worker *worker);
