/* Hosts against time, as one page with no script. */
#pragma once

#include <stdio.h>

#include "collectord/analysis/hosts.h"

void nodes_page_write(FILE *out, const struct hosts *hosts);
