/* Where the command's own files are, whatever the prefix. */
#pragma once

/* The path of a file in libexec/afterlog. The caller frees it. */
char *installed_path(const char *name);
