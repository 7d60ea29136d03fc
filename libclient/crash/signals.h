/* Takes the fatal signals, and shares them with the handlers of the program. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

void signals_install(void);

/* For such a signal, signals_exchange() is sigaction() as the program should see it. */
bool signals_stand_in_for(int number);
int signals_exchange(int number, const struct sigaction *action, struct sigaction *old);

bool signals_program_handles(int number);

/* Puts back the handlers that we found, and returns a bit for each of those signals. */
uint32_t signals_step_aside(void);
/* Takes them again, in front of any fault handler that was installed meanwhile. */
void signals_step_back_in(uint32_t numbers);

/* A handler of the program's has got SIGTERM. */
void signals_note_sigterm(void);
