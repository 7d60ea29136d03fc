#include "collectord/daemon/gpus/gpu_helper.h"

#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collectord/base/subprocess.h"
#include "collectord/daemon/gpus/amdgpu.h"
#include "collectord/daemon/gpus/nvml.h"
#include "shm/base/clock.h"
#include "shm/base/util.h"

#define NOBODY 65534

static int collector_socket;

static void on_xid(uint64_t device, unsigned xid) {
    send(collector_socket, &(struct xid_event){device, xid}, sizeof(struct xid_event),
         MSG_NOSIGNAL);
}

/* A client may name any address, so the slot that was read longest ago gives way. */
static struct gpu_sample *slot_for(struct gpu_samples *samples, uint64_t device) {
    struct gpu_sample *slot = samples->each;
    for (struct gpu_sample *each = samples->each;
         each < samples->each + DEVICE_COUNT && slot->device != device; each++)
        if (each->device == device || each->asked_ns < slot->asked_ns)
            slot = each;
    if (slot->device != device) {
        store_relaxed(&slot->answered_ns, 0);
        store_relaxed(&slot->device, device);
    }
    return slot;
}

static void take_sample(struct gpu_sample *sample) {
    static struct gpu_reading reading;
    reading = (struct gpu_reading){0};
    store_relaxed(&sample->asked_ns, clock_ns(CLOCK_MONOTONIC));
    fence_release();
    if (!amdgpu_read(sample->device, &reading))
        nvml_read(sample->device, &reading);
    sample->reading = reading;
    /* Pairs with the acquire in copy_reading(). */
    store_release(&sample->answered_ns, clock_ns(CLOCK_MONOTONIC));
}

/* The drivers answer anyone, so their libraries need not run as root. Inside a user namespace there
 * may be no other user. */
static void give_up_root(void) {
    if (geteuid() == 0 && setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
        setresuid(NOBODY, NOBODY, NOBODY) == 0)
        subprocess_die_with_parent();
}

void gpu_helper_run(int socket, int samples_fd) {
    struct gpu_samples *samples =
        mmap(NULL, sizeof *samples, PROT_READ | PROT_WRITE, MAP_SHARED, samples_fd, 0);
    /* Stuck for good, it would keep the job's pipes open. */
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    prctl(PR_SET_NAME, "afterlog-gpus", 0, 0, 0);
    collector_socket = socket;
    nvml_load();
    give_up_root();
    struct gpu_request request;
    while (samples != MAP_FAILED && recv(socket, &request, sizeof request, 0) == sizeof request)
        for (const uint64_t *device = request.devices; device < request.devices + DEVICE_COUNT;
             device++) {
            struct gpu_sample *sample =
                *device && !request.follows_xids ? slot_for(samples, *device) : NULL;
            if (sample && sample->answered_ns < request.time_ns)
                take_sample(sample);
            if (*device && request.follows_xids)
                nvml_follow(*device, on_xid);
        }
    _exit(EXIT_SUCCESS);
}
