/* Changes where the loaded objects' calls of a function in another object go. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct redirection {
    const char *name;
    void *function;
};

/* True if a library whose file name starts so is loaded. */
bool imports_include(const char *prefix);

void imports_redirect(const struct redirection *redirections, size_t count);
/* Not those of the object that holds `address`. */
void imports_redirect_others(const void *address, const struct redirection *redirections,
                             size_t count);
/* Only those of the executable, which is quick however large its libraries are. */
void imports_redirect_executable(const struct redirection *redirections, size_t count);
/* Only those of the object that holds `address`. False unless it had a slot for each. */
bool imports_redirect_object(const void *address, const struct redirection *redirections,
                             size_t count);

/* Sets a pointer that the loader has filled in, such as one in a table of virtual functions. */
bool imports_write_slot(void **slot, void *function);
