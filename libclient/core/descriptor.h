/* A descriptor that the program may close, and whose number it may reuse, behind our back. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct descriptor {
    int fd;
    dev_t device;
    ino_t inode;
};

/* Takes `fd` over and moves it to a high number, out of the program's way. */
void descriptor_adopt(struct descriptor *descriptor, int fd);
/* The number, or -1 if it is no longer ours. */
int descriptor_get(struct descriptor *descriptor);
void descriptor_close(struct descriptor *descriptor);
