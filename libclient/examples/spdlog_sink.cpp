// Routes spdlog into the ring. The console stays at warnings, and an incident has the detail.
//   c++ -g spdlog_sink.cpp $(pkg-config --cflags --libs afterlog spdlog)
#define SPDLOG_ACTIVE_LEVEL SPDLOG_LEVEL_DEBUG
#include <afterlog.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

// Each thread has its own ring, so the sink needs no mutex.
class afterlog_sink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
    void sink_it_(const spdlog::details::log_msg &message) override {
        const std::string logger(message.logger_name.data(), message.logger_name.size());
        // spdlog's levels, trace to critical, have the numbers of afterlog's.
        afterlog_log(message.level, logger.c_str(), message.source.filename, message.source.line,
                     message.source.funcname, "%.*s", static_cast<int>(message.payload.size()),
                     message.payload.data());
    }

    void flush_() override {
    }
};

int main() {
    afterlog_set_level(AFTERLOG_THRESHOLD_CONSOLE, AFTERLOG_LEVEL_OFF); // spdlog does the printing
    auto console = std::make_shared<spdlog::sinks::stderr_sink_mt>();
    console->set_level(spdlog::level::warn);
    spdlog::logger logger("solver", {console, std::make_shared<afterlog_sink>()});
    logger.set_level(spdlog::level::debug);

    for (int step = 1; step <= 3; step++)
        SPDLOG_LOGGER_DEBUG(&logger, "step {}: residual {}", step, step * 100);
    SPDLOG_LOGGER_ERROR(&logger, "diverged by {}%", 300); // saves an incident
}
