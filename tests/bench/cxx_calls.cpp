#include "tests/bench/calls.h"

#include <afterlog.hpp>

// Not constants, so that the compiler can neither measure the string nor drop a store.
static const std::string shard = "/data/train/shard-00017.tfrecord";
static const std::string *volatile file_name = &shard;
static volatile double loss = 0.4375;

void number_and_std_string() {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_DEBUG("step %d reads %s", i, *file_name);
}

void number_and_string_view() {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_DEBUG("step %d reads %s", i, std::string_view(*file_name));
}

void stream_of_number_and_string() {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_STREAM(DEBUG) << "step " << i << " reads " << *file_name;
}

void stream_of_three_numbers() {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_STREAM(DEBUG) << "step " << i << " batch " << i + 1 << " loss " << loss;
}

void disabled_stream() {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_STREAM(TRACE) << "step " << i << " reads " << *file_name;
}
