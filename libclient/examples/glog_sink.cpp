// Routes glog into the ring. The console stays at warnings, and an incident has the detail.
//   c++ -g glog_sink.cpp $(pkg-config --cflags --libs afterlog libglog)
#include <afterlog.h>
#include <glog/logging.h>

class AfterlogSink : public google::LogSink {
    void send(google::LogSeverity severity, const char *file, const char * /* base name */,
              int line, const google::LogMessageTime & /* time */, const char *message,
              size_t size) override {
        // glog's severities run from INFO to FATAL, as afterlog's levels do.
        afterlog_log(AFTERLOG_LEVEL_INFO + severity, "glog", file, line, nullptr, "%.*s",
                     static_cast<int>(size), message);
    }
};

int main(int, char **argv) {
    afterlog_set_level(AFTERLOG_THRESHOLD_CONSOLE, AFTERLOG_LEVEL_OFF); // glog does the printing
    google::InitGoogleLogging(argv[0]);
    FLAGS_stderrthreshold = google::GLOG_WARNING;
    for (int severity = 0; severity < google::NUM_SEVERITIES; severity++)
        google::SetLogDestination(severity, ""); // no log files
    AfterlogSink sink;
    google::AddLogSink(&sink);

    for (int step = 1; step <= 3; step++)
        LOG(INFO) << "step " << step << ": residual " << step * 100;
    LOG(ERROR) << "diverged by " << 300 << "%"; // saves an incident
    google::RemoveLogSink(&sink);
}
