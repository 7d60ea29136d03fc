/* Where a page goes. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define PAGE_SUFFIX ".html"

/*
 * Writes the page to `path`; with NULL to stdout, or if that is a terminal, to a new file that is
 * named after `subject`. Says what is wrong when it returns false.
 */
bool page_save(const char *path, const char *subject,
               bool (*write_to)(FILE *out, const void *context), const void *context);
