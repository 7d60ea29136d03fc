/* Records what error(), err(), warn() and their kin print, which libc does past every wrapper. */
#pragma once

/*
 * Points the executable's calls at us. Exported wrappers would also displace any library's own
 * function or variable of such a common name.
 */
void error_calls_redirect(void);
