/* The incident of an AFTERLOG_THROW, and its backtrace, which a worker writes into the segment. */
#pragma once

void throws_forget_parent(void);
