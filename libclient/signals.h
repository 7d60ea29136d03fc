/* Takes the fatal signals, and shares them with the handlers of the program. */
#pragma once

void signals_install(void);
