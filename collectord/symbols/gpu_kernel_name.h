#pragma once

/* Demangled, with its template arguments and without its parameters. The caller frees it. */
char *kernel_name(const char *symbol);
