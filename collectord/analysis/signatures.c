#include "collectord/analysis/signatures.h"

#include "collectord/model/dying_messages.h"
#include "shm/base/util.h"

/* A row must be particular to its library: a program's own client may time out too, and that is a
 * cause. The texts are those of each library's source. */
static const struct signature signatures[] = {
    /* Gloo starts each message with the path of its source file. */
    {TROUBLE_TIMEOUT, "Gloo", {"gloo/", "Timed out waiting"}},
    {TROUBLE_TIMEOUT, "Gloo", {"gloo/", " timeout "}},
    {TROUBLE_TIMEOUT, "Gloo", {"Application timeout caused pair closure"}},
    {TROUBLE_LOST, "Gloo", {"gloo/", "Connection closed by peer"}},
    {TROUBLE_LOST, "Gloo", {"gloo/", "Read error"}},
    {TROUBLE_LOST, "Gloo", {"gloo/", "Socket closed"}},
    {TROUBLE_LOST, "Gloo", {"gloo/", "Socket unexpectedly closed"}},
    {TROUBLE_LOST, "Gloo", {"gloo/", "] writev "}},
    {TROUBLE_LOST, "Gloo", {"Gloo connectFullMesh failed"}},
    {TROUBLE_MISMATCH, "Gloo", {"op.preamble.length <="}},

    {TROUBLE_TIMEOUT, "PyTorch's watchdog", {"Watchdog caught collective operation timeout"}},
    {TROUBLE_TOLD, "PyTorch's watchdog", {"dump signal from another rank"}},
    {TROUBLE_TOLD, "PyTorch's watchdog", {"collective timeout or exception"}},
    {TROUBLE_TOLD, "PyTorch's watchdog", {"ProcessGroupNCCL watchdog hang"}},
    {TROUBLE_TIMEOUT, "c10d", {"wait timeout after ", "keys:"}},
    {TROUBLE_TIMEOUT, "c10d", {"Timed out after ", "waiting for clients"}},
    {TROUBLE_TIMEOUT, "c10d", {"The client socket has timed out after"}},
    {TROUBLE_TIMEOUT, "c10d", {"Error: Socket Timeout"}},
    {TROUBLE_TIMEOUT, "c10d", {"failed to pass monitoredBarrier"}},
    {TROUBLE_TIMEOUT, "c10d", {"timed out in monitoredBarrier"}},
    {TROUBLE_TOLD, "c10d", {"successfully reached monitoredBarrier"}},
    {TROUBLE_LOST, "c10d", {"0 bytes. Connection was likely closed"}},
    {TROUBLE_LOST, "c10d", {"DistNetworkError", "Connection reset by peer"}},
    {TROUBLE_LOST, "c10d", {"DistNetworkError", "Broken pipe"}},

    {TROUBLE_LOST, "NCCL", {"remote process exited or there was a network error"}},
    {TROUBLE_LOST, "NCCL", {"socketProgress: Connection closed by remote peer"}},
    {TROUBLE_LOST, "NCCL", {"NET/IB", "Got completion from peer"}},
    {TROUBLE_MISMATCH, "NCCL", {"essage truncated : receiv"}},

    {TROUBLE_LOST, "Open MPI", {"mca_btl_tcp_frag_", "v failed"}},
    {TROUBLE_LOST, "Open MPI", {"peer process has unexpectedly disconnected"}},
    {TROUBLE_LOST, "Open MPI", {"MPI_ERR_PROC_"}},
    {TROUBLE_LOST, "Open MPI", {"Read -1, expected ", "errno = 3"}},
    {TROUBLE_MISMATCH, "Open MPI", {"MPI_ERR_TRUNCATE"}},

    {TROUBLE_LOST, "MPICH", {"Fatal error in ", "Process failed"}},
    {TROUBLE_LOST, "MPICH", {"MPI", "Communication error with rank"}},
    {TROUBLE_LOST, "MPICH", {"MPI", "connection closed by peer"}},
    {TROUBLE_LOST, "MPICH", {"MPI", "OFI poll failed"}},
    {TROUBLE_TOLD, "MPICH", {"Failure during collective"}},
    {TROUBLE_MISMATCH, "MPICH", {"message sizes do not match across processes"}},
    {TROUBLE_MISMATCH, "MPI", {"Message truncated"}},

    {TROUBLE_LOST, "UCX", {"Connection reset by remote peer"}},
    {TROUBLE_LOST, "UCX", {"Endpoint timeout"}},
    {TROUBLE_LOST, "UCX", {"Transport retry count exceeded"}},
    {TROUBLE_LOST, "UCX", {"process_vm_", "No such process"}},
};

static bool holds(const char *line, const char *text) {
    return !text || (*text == '^' ? starts_with(line, text + 1) : strstr(line, text) != NULL);
}

const struct signature *signature_of(const char *line) {
    for (size_t i = 0; line && i < ARRAY_SIZE(signatures); i++)
        if (holds(line, signatures[i].texts[0]) && holds(line, signatures[i].texts[1]))
            return &signatures[i];
    /* It says more than the lines around it. */
    static const struct signature dying = {TROUBLE_OWN, "its runtime", {NULL}};
    return line && dying_message_of(line) ? &dying : NULL;
}

const struct signature *signature_of_watchdog(const char *line) {
    static const struct signature watchdog = {TROUBLE_TIMEOUT, "its own watchdog", {NULL}};
    static const char *const words[] = {"watchdog", "timeout", "timed out", "no progress"};
    for (size_t i = 0; line && i < ARRAY_SIZE(words); i++)
        if (strcasestr(line, words[i]))
            return &watchdog;
    return NULL;
}
