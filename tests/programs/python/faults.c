/* Native code for Python to fail in. ctypes calls it with the GIL held or released. */
#include <sys/select.h>
#include <unistd.h>

void write_nowhere(void);
int wait_for_input(void);
int call_back(void (*function)(void));

void write_nowhere(void) {
    int *volatile nowhere = NULL;
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) line: native */
}

/* A signal with a handler would end the pause early, and make this fail. */
int wait_for_input(void) {
    fd_set input;
    FD_ZERO(&input);
    FD_SET(STDIN_FILENO, &input);
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        return -1;
    return select(1, &input, NULL, NULL, NULL);
}

int call_back(void (*function)(void)) {
    function();
    return 1;
}
