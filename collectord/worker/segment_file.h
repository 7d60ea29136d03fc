/* Only until its users include the headers below themselves. */
#include "collectord/base/segment_file.h"
#include "collectord/daemon/mount_view.h"
#include "collectord/daemon/process_end.h"
