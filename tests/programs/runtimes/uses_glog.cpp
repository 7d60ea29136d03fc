// Knows nothing of afterlog. The argument is "healthy", "error", "fatal" or "segv".
#include <glog/logging.h>

#include <string>

static int *volatile nowhere;

extern "C" __attribute__((noinline)) void work(const std::string &ending) {
    LOG(INFO) << "loading shard " << 7; /* line: info */
    LOG(WARNING) << "shard is short";   /* line: warn */
    if (ending == "error")
        LOG(ERROR) << "shard is damaged"; /* line: error */
    CHECK_NE(ending, "fatal");            /* line: fatal */
    if (ending == "segv")
        *nowhere = 1; /* line: segv */
    puts("done");
}

int main(int argc, char **argv) {
    FLAGS_logtostderr = true;
    google::InitGoogleLogging(argv[0]);
    google::InstallFailureSignalHandler();
    work(argv[argc - 1]);
}
