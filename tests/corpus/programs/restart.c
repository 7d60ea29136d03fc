#include "restart.h"

void restart_open(void) {
}

#ifndef OLD
void restart_write(void) {
}
#endif
