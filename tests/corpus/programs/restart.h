/* A library whose installed copy is older than the one that `heat` was linked with. */
#pragma once

void restart_open(void);
void restart_write(void);
