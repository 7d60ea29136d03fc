/* Where a job's page goes. */
#pragma once

#include "collectord/analysis/verdict.h"

#define PAGE_SUFFIX ".html"

/*
 * Writes the page to `path`; with NULL to stdout, or to a new file if that is a terminal. Says what
 * is wrong when it returns false.
 */
bool page_save(const struct verdict *verdict, const char *path);
