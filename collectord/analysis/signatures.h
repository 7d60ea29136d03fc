/* The messages by which libraries and runtimes say why a rank ends. */
#pragma once

enum trouble {
    TROUBLE_OWN,      /* the rank's own failure */
    TROUBLE_TIMEOUT,  /* it waited too long for another rank */
    TROUBLE_LOST,     /* it lost its connection to another */
    TROUBLE_MISMATCH, /* it got a message of another size than it expected */
    TROUBLE_TOLD,     /* the library ended it because some rank had trouble */
    TROUBLE_COUNT,
};

struct signature {
    enum trouble trouble;
    const char *library;
    const char *texts[2]; /* a line must hold all of these; "^" anchors one at its start */
};

/* The first that `line` matches, or NULL. `line` may be NULL. */
const struct signature *signature_of(const char *line);
/* For the words of a rank that was inside a wait, as the program's own watchdog prints them. */
const struct signature *signature_of_watchdog(const char *line);
