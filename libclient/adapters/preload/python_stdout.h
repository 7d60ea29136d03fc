/* Records what Python prints when it is printed, and not when its buffer is flushed, if ever. */
#pragma once

/* Needs the GIL. */
void python_watch_stdout(void);
