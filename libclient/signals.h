/* Takes the fatal signals, and shares them with the handlers of the program. */
#pragma once

#include <signal.h>
#include <stdbool.h>

void signals_install(void);

/* For such a signal, signals_exchange() is sigaction() as the program should see it. */
bool signals_stand_in_for(int number);
int signals_exchange(int number, const struct sigaction *action, struct sigaction *old);
