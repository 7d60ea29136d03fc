/* The stores that take an incident when the first one cannot. Only `afterlog run` has any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For this process and its children. `is_temporary`: it lies in a folder that all users share. */
void store_fallback_add(const char *store, bool is_temporary);
size_t store_fallback_count(void);
/* NULL unless it exists and can be trusted. With `create`, a temporary one is made first. */
const char *store_fallback(size_t index, bool create);

/* A folder of ours, and no link to one, that nobody else can enter. */
bool is_private_folder(const char *path);
