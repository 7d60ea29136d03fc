#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libclient/adapters/preload/shapes.h"
#include "shm/base/util.h"
#include "tests/support/check.h"

/* A line is its prefix and its message. `meaning` is "component level file:line function". */
static const struct sample {
    const char *prefix, *message, *meaning;
} samples[] = {
    {"MIOpen(HIP): Warning [FindDb] ", "text", "miopen warn :0 FindDb"},
    {"MIOpen(OpenCL): Error [Do] ", "text {}", "miopen error :0 Do"},
    {"MIOpen(HIP): Fatal [Do] ", "text", "miopen fatal :0 Do"},
    {"MIOpen(HIP): Info [operator()] ", "[x] text", "miopen info :0 operator()"},
    {"4243 MIOpen(HIP): Trace [Run] ", "text", "miopen debug :0 Run"},
    {"n1 4243 MIOpen(HIP)   0.412: Info2 [Run] ", "text", "miopen debug :0 Run"},
    {"MIOpen(HIP)12345.678: Info [Run] ", "text", "miopen info :0 Run"},
    {"MIOpen(HIP) (2026-12-25 10:15:02.123): Error [Run] ", "text", "miopen error :0 Run"},
    {"n-1.site 7 MIOpen(HIP)   0.412 (2026-12-25 10:15:02): Info [A] ", "", "miopen info :0 A"},
    {"MIOpen(HIP): CK Warning [Run] ", "text", "miopen warn :0 Run"},
    {"MIOpen(HIP): Command [LogCmd] ", "./bin/MIOpenDriver conv", "miopen info :0 LogCmd"},
    {"MIOpen(HIP): ", "miopenStatus_t miopenCreate(miopenHandle_t *){", "miopen debug :0 "},
    {"MIOpen(HIP): ", "\thandle = stream: 0", "miopen debug :0 "},
    {"MIOpen(HIP): ", "}", "miopen debug :0 "},
    {"MIOpen Error: ", "text", "miopen error :0 "},

    {":3:hip_memory.cpp           :612 : 0123456789 us:  ",
     "hipMalloc: Returned hipErrorOutOfMemory :", "hip info hip_memory.cpp:612 "},
    {":3:rocvirtual.cpp           :3190: 0123456790 us: [pid:4242 tid: 0x7f3a] ",
     "ShaderName : saxpy", "hip info rocvirtual.cpp:3190 "},
    {":1:a_name_longer_than_its_column.cpp:1   : 0123456790d us:  ", "text",
     "hip error a_name_longer_than_its_column.cpp:1 "},
    {":2:a.cpp                    :12  : 0123456790 us: 4242 : [tid:0x7f3a] ", "text",
     "hip warn a.cpp:12 "},
    {":4:a.cpp                    :12  : 0123456790: ", "text", "hip debug a.cpp:12 "},
    {":5:                         :0   : 0123456790 us:  ", "text", "hip debug :0 "},
    {":1:hip_module.cpp           :80  : 8552927075 us:  ", "Cannot find the function: Cijk",
     "hip warn hip_module.cpp:80 "},

    {"n1:4242:4250 [0] NCCL INFO ", "init.cc:88 NCCL WARN text", "nccl info :0 "},
    {"gpu-node-17.cluster:4242:4250 [-1] NCCL INFO ", "text", "nccl info :0 "},
    {"0123456789ab:1:1 [7] misc/socket.cc:49 NCCL WARN ", "text", "nccl error misc/socket.cc:49 "},
    {"[2026-12-25 10:15:02] n1:4242:4250 [0] init.cc:88 NCCL WARN ", "text",
     "nccl error init.cc:88 "},
    {"[2026-12-25 10:15:02.123] n1:4242:4250 [0] init.cc:88 (commAlloc) NCCL WARN ", "text",
     "nccl error init.cc:88 commAlloc"},
    {"n1:4242:4250 [0] init.cc:88 (operator()) NCCL WARN ", "text", "nccl error init.cc:88 "},
    {"n1:4242:4250 [0] init.cc:88 NCCL ATTN ", "text", "nccl warn init.cc:88 "},
    {"n1:4242:4250 [0] 12.500000 ncclInit:88 NCCL TRACE ", "text", "nccl debug ncclInit:88 "},
    {"n1:4242:4250 NCCL CALL ", "ncclAllReduce(1,2)", "nccl debug :0 "},
    {"n1:4242:4250 [0] /src/init.cc:136 NCCL WARN ", "NUMA auto balancing enabled which can",
     "nccl warn /src/init.cc:136 "},
    {"n1:4242:4250 [0] init.cc:1 NCCL WARN ", "Cannot find the function: x",
     "nccl error init.cc:1 "},

    {"n1:1:2 [0] int create_plugin(plugin_t**):208 NCCL WARN ",
     "NET/OFI Failed to initialize sendrecv", "nccl warn :0 int create_plugin"},
    {"n1:1:2 [0] transport/net_ib.cc:93 NCCL WARN ",
     "NET/IB : Got async event : client reregistration", "nccl warn transport/net_ib.cc:93 "},
    {"n1:1:2 [0] transport/net_ib.cc:93 NCCL WARN ", "NET/IB : Got async event : port error",
     "nccl error transport/net_ib.cc:93 "},
    {"n1:1:2 [0] init.cc:93 NCCL WARN ", "Unable to open device", "nccl error init.cc:93 "},
    {"[rank0]:E0801 11:43:25.467000 4243 torch/_inductor/select_algorithm.py:2691] ",
     "[0/0] Ignoring this choice.", "glog warn torch/_inductor/select_algorithm.py:2691 "},
    {"2026-12-25 10:15:02.123456: E xla/cuda_fft.cc:467] ", "Unable to register cuFFT factory",
     "xla warn xla/cuda_fft.cc:467 "},
    {"2026-12-25 10:15:02.123456: F xla/rendezvous.cc:127] ", "Termination timeout",
     "xla fatal xla/rendezvous.cc:127  continues"},
    {"libfabric:21:1722447956::core:core:cuda_init():499<warn> ", "text",
     "libfabric warn :0 cuda_init"},
    {"libfabric:21:efa:cq:poll():12<info> ", "text", "libfabric info :0 poll"},
    {"[n1:9358 :0:9358]    ud_iface.c:737  UCX ", "Fatal: transport error",
     "ucx fatal ud_iface.c:737  continues"},
    {"/src/Indexing.cu:1553: at::select<T>(int): block: [0,0,0], thread: [32,0,0] ",
     "Assertion `i < n` failed.",
     "cuda-assert error /src/Indexing.cu:1553 at::select<T>(int) continues"},
    {":0:rocdevice.cpp            :2660: 556940992572 us: 32834: [tid:0x7f9e] ", "text",
     "hip error rocdevice.cpp:2660 "},

    {"E! CuDNN (v91900 56) ",
     "function cudnnBackendExecute() called:", "cudnn error :0 cudnnBackendExecute"},
    {"W! CuDNN (v8902) ", "function cudnnCreate() called:", "cudnn warn :0 cudnnCreate"},
    {"I! CuDNN (v8902) ", "function cudnnCreate() called:", "cudnn info :0 cudnnCreate"},
    {"e!         ", "Error: CUDNN_STATUS_BAD_PARAM; Reason: text", "cudnn error :0  continues"},
    {"w! ", "Time: 2026-12-25T10:15:02", "cudnn warn :0  continues"},
    {"i!     ", "handle: type=cudnnHandle_t", "cudnn info :0  continues"},

    {"E20261225 10:15:02.123456  4243 main.cc:41] ", "text", "glog error main.cc:41 "},
    {"I1225 10:15:02.123456 140234567890 train.py:7] ", " text", "glog info train.py:7 "},
    {"W0105 10:15:02.123456     7 3d.cc:41] ", "", "glog warn 3d.cc:41 "},
    {"F1225 10:15:02.123456 4243 main.cc:41] ", "Check failed: x",
     "glog fatal main.cc:41  continues"},
    {"[rank3]:V1225 10:15:02.123000 4243 torch/a.py:41] ", "text", "glog debug torch/a.py:41 "},
    {"E0000 00:00:1798193702.123456    4243 cuda_dnn.cc:8310] ", "Unable to register cuDNN factory",
     "glog warn cuda_dnn.cc:8310 "},

    {"[rank3]:[E1225 10:15:02.123456789 ProcessGroupNCCL.cpp:616] ", "text",
     "c10 error ProcessGroupNCCL.cpp:616 "},
    {"[W105 10:15:02.123456789 socket.cpp:4] ", "[c10d] text", "c10 warn socket.cpp:4 "},
    {"[I socket.cpp:4] ", "text", "c10 info socket.cpp:4 "},
    {"[V socket.cpp:4] ", "text", "c10 debug socket.cpp:4 "},
    {"[rank12]:[F socket.cpp:4] ", "text", "c10 fatal socket.cpp:4  continues"},
    {"[rank3]: ", "RuntimeError: text", "c10 error :0  continues"},
    {"[rank3]: ", "torch.multiprocessing.ProcessRaisedException: text", "c10 error :0  continues"},
    {"[rank3]: ", "Traceback (most recent call last):", "c10 error :0  continues"},

    {"[1798193702.123456] [n1:4242 :0]          ucp_ep.c:310  UCX  ERROR ", "text",
     "ucx error ucp_ep.c:310 "},
    {"[1798193702.123456] [n1:424242:async] a.c:31000 UCX  WARN  ", "text", "ucx warn a.c:31000 "},
    {"[1798193702.123456] [0]   a.c:3    UCX  DIAG    ", "text", "ucx info a.c:3 "},
    {"[1798193702.123456]   a.c:3    UCX  INFO  ", "text", "ucx info a.c:3 "},
    {"[1798193702.123456] [n1:1    :0] a.c:3    TL_UCP FATAL ", "text", "ucx fatal a.c:3 "},
    {"[1.123456] [n1:1    :0] a.c:3    UCX  PRINT ", "text", "ucx info a.c:3 "},
    {"[1.123456] [n1:1    :0] a.c:3    UCX  DEBUG ", "text", "ucx debug a.c:3 "},
    {"[1.123456] [n1:1    :0] a.c:3    UCX  TRACE ", "text", "ucx debug a.c:3 "},
    {"[1.123456] [n1:1    :0] a.c:3    UCX  REQ   ", "text", "ucx debug a.c:3 "},
    {"[1.123456] [n1:1    :0] a.c:3    UCX  DATA  ", "text", "ucx debug a.c:3 "},
    {"[1.123456] [n1:1    :0] a.c:3    UCX  ASYNC ", "text", "ucx debug a.c:3 "},
    {"[1.123456] [n1:1    :0] a.c:3    UCX  FUNC  ", "text", "ucx debug a.c:3 "},
    {"[1.123456] [n1:1    :0] a.c:3    UCX  POLL  ", "text", "ucx debug a.c:3 "},
    {"[n1:4242 :0:4242]      ucp_ep.c:310  ", "Assertion `ep' failed",
     "ucx fatal ucp_ep.c:310  continues"},
    {"[n1:4242 :0:4242]      ucp_ep.c:310  ", "Fatal: text", "ucx fatal ucp_ep.c:310  continues"},

    {"<2026-12-25 10:15:02 pid4242 tid4243> fatal: ", "text", "roctracer fatal :0  continues"},
    {"<2026-12-25 10:15:02 pid4242 tid4243> error: ", "text", "roctracer error :0 "},
    {"<2026-12-25 10:15:02 pid4242 tid4243> warning: ", "text", "roctracer warn :0 "},
    {"<2026-12-25 10:15:02 pid4242 tid4243> info: ", "text", "roctracer info :0 "},
    {"1000:2000 4242:4243 ", "hipLaunchKernel(args) kernel=saxpy :17",
     "roctracer debug :0 hipLaunchKernel"},
    {"1000:2000 4242:4243 ", "hsa_init() = 0", "roctracer debug :0 hsa_init"},

    {"[2026-12-25 10:15:02.123456][MLU-OPS][ERROR][4242][Card:0]: ", "text", "mlu-ops error :0 "},
    {"[2026-12-25 10:15:02.123456][MLUOP][WARNING][4242][Card:-1]: ", "text", "mlu-ops warn :0 "},
    {"[2026-12-25 10:15:02.123456][MLU-OPS][INFO][4242][Card:0]: ", "text", "mlu-ops info :0 "},
    {"[2026-12-25 10:15:02.123456][MLU-OPS][VLOG][4242][Card:0]: ", "text", "mlu-ops debug :0 "},
    {"[2026-12-25 10:15:02.123456][MLU-OPS][FATAL][4242][Card:0]: ", "text", "mlu-ops fatal :0 "},
};

#define LONG_PATH \
    "/opt/environments/training/lib/python3.12/site-packages/torch/distributed/c10d.py"

/* Lines of no library. */
static const struct plain_sample {
    enum level level;
    const char *line;
} plain_samples[] = {
    {LEVEL_WARN, "WARNING:root:text"},
    {LEVEL_ERROR, "ERROR:train.data:0.3 is too large"},
    {LEVEL_FATAL, "CRITICAL:root:text"},
    {LEVEL_ERROR, "2026-01-02 03:04:05,678 ERROR CUDA is out of memory"},
    {LEVEL_WARN, "2026-01-02 03:04:05,678 - train.data - WARNING - text"},
    {LEVEL_ERROR, "2026-01-02 03:04:05.678 | ERROR    | train:main:12 - text"},
    {LEVEL_ERROR, "2026-01-02T03:04:05Z error: text"},
    {LEVEL_WARN, "01/02/2026 03:04:05 - WARNING - __main__ - text"},
    {LEVEL_WARN, "03:04:05 WARN text"},
    {LEVEL_ERROR, "[ERROR] text"},
    {LEVEL_ERROR, "[ERROR main.cc:41] text"},
    {LEVEL_WARN, "[WARNING|trainer.py:12] 2026-01-02 03:04:05,678 >> text"},
    {LEVEL_ERROR, "[2026-12-25 10:15:02.123] [error] text"},
    {LEVEL_FATAL, "[2026-12-25 10:15:02.123] [solver] [critical] text"},
    {LEVEL_ERROR, "[2026-12-25 10:15:02.123456][OTHER][ERROR][4242][Card:0]: text"},
    {LEVEL_ERROR, "[3] Error: text"},
    {LEVEL_ERROR, "ERROR 01-02 03:04:05 engine.py:12] text"},
    {LEVEL_ERROR, "ERROR something failed"},
    {LEVEL_ERROR, "ERROR: Lost atoms: original 4000 current 3998 (src/thermo.cpp:488)"},
    {LEVEL_ERROR, "ERROR on proc 2: Bond atoms 1 2 missing"},
    {LEVEL_ERROR, "ERROR: 10.0.0.1 is down"},
    {LEVEL_ERROR, "ERROR STOP text"},
    {LEVEL_WARN, " WARNING: from Fortran's PRINT"},
    {LEVEL_ERROR, " Error: from Fortran's PRINT"},
    {LEVEL_FATAL, "FATAL ERROR: text"},
    {LEVEL_FATAL, "Fatal error:"},
    {LEVEL_FATAL, "Fatal error in internal_Recv: Message truncated"},
    {LEVEL_FATAL, "Fatal Python error: Aborted"},
    {LEVEL_ERROR, "Fortran runtime error: End of file"},
    {LEVEL_ERROR, "Error: 404 Not Found"},
    {LEVEL_ERROR, "error: text"},
    {LEVEL_WARN, "Warning: text"},
    {LEVEL_ERROR, "train.py: error: unrecognized arguments: --lr"},
    {LEVEL_ERROR, "main.c:12:5: error: expected ';' before '}' token"},
    {LEVEL_FATAL, "main.c:1:10: fatal error: a.h: No such file or directory"},
    {LEVEL_WARN, "RuntimeWarning: text"},
    {LEVEL_WARN, "<string>:1: RuntimeWarning: overflow encountered in exp"},
    {LEVEL_WARN, LONG_PATH ":4807: UserWarning: text"},
    {LEVEL_ERROR, "ValueError: text"},
    {LEVEL_ERROR, "_pickle.UnpicklingError: text"},
};

/* Their starts may read as errors, but only whole lines are given a level. */
static const char *const no_errors[] = {
    "0 errors",
    "10 errors, 2 warnings",
    "mean error: 0.3",
    "error: 0.3",
    "Error: 1e-5 after 12 steps",
    "Error: -0.25, time: 3",
    "Error: 0",
    "error: 12%",
    "ERROR = 0.3",
    "ERROR:   1.5E-03",
    " ERROR NORM",
    "ERRORS: none",
    "errors: none",
    "error_rate: low",
    "Error termination. Backtrace:",
    "Fatal errors are off",
    "val: error: 0.3",
    "RelativeError: 0.3",
    "cudaGetLastError: no error",
    "    raise ValueError(text)",
    "  error: none",
    "no ERROR: here",
    "INFO:root:ERROR: text",
    "2026-01-02 03:04:05,678 INFO ERROR count is low",
    "2026-01-02 03:04:05,678 - train - INFO - error: text",
    "2026-01-02 03:04:05 L2 ERROR 0.3",
    "2026-01-02 03:04:05 there was no ERROR today",
    "[INFO] [ERROR] text",
    "[error rate] low",
    "[epoch 3] error: 0.3",
};

static const char *const ordinary[] = {
    "",
    "I1 am",
    "E1225 is the part's number",
    "E! [agent] error",
    "I! said it",
    "main.c:12:5 [0] warning",
    "make[1]: *** [Makefile:12: all] Error 1",
    "[ 50%] Building C object a.o",
    "[3/10] Linking",
    "1,2.5,E1225,10:15:02,ERROR",
    "10:15:02 [0] started",
    "10:15 11:30 lunch(break)",
    "{\"level\":\"ERROR\",\"message\":\"n1:1:1 [0] init.cc:88 NCCL WARN text\"}",
    "[E 10:15:02.123 NotebookApp] text",
    "[E 10:15] text",
    "[E main.cc:] text",
    "[rank0]: loss: 0.25",
    "[rank0]: Errors: 0",
    "[rank0]: ",
    "[    1.123456] usb 1-1: ERROR text",
    "[1798193702.123456] [n1:4242 :0] a.c:3 UCX  ERRORS text",
    "[n1:4242 :0:4242] Caught signal 11 (Segmentation fault)",
    "NCCL version 2.26.2+cuda12.2",
    "export NCCL_DEBUG=WARN",
    "n1:4242:4250 [0] NCCL WARNING text",
    "n1:4242 [0] NCCL INFO text",
    "log.txt:n1:4242:4250 [0] init.cc:88 NCCL WARN text",
    " E20261225 10:15:02.123456  4243 main.cc:41] text",
    "X20261225 10:15:02.123456  4243 main.cc:41] text",
    "E122 10:15:02.123456  4243 main.cc:41] text",
    "E1225 10:15:02.123456  4243 main.cc:41 text",
    "E1225 10:15:02.123456  4243 main.cc:99999999999] text",
    "MIOpen is a library",
    "MIOpen(HIP): Errors [Run] text",
    "Building MIOpen(HIP) now",
    ":1:2:3: 4",
    ":9:a.cpp                    :12  : 0123456790 us:  text",
    "::1 localhost",
    "<2026-12-25 10:15:02 pid4242 tid4243> text",
};

/* The line ends where an unreadable page starts, so that reading past it faults. */
static const char *fenced(const char *text, size_t length) {
    static char *fence;
    if (!fence) {
        size_t room = 1 << 22, page = getpagesize();
        char *pages =
            mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_true(pages != MAP_FAILED);
        fence = pages + room;
        assert_int_equal(mprotect(fence, page, PROT_NONE), 0);
    }
    return memcpy(fence - length, text, length);
}

static void assert_inside(struct piece piece, const char *text, size_t length) {
    assert_true(!piece.length || (piece.data >= text && piece.length <= length &&
                                  piece.data + piece.length <= text + length));
}

static bool recognize(const char *line, size_t length, struct library_line *found) {
    const char *text = fenced(line, length);
    *found = (struct library_line){.level = LEVEL_OFF};
    if (!shape_recognize(text, length, found)) {
        assert_true(!found->component && found->level == LEVEL_OFF);
        return false;
    }
    assert_in_range(found->level, LEVEL_DEBUG, LEVEL_FATAL);
    assert_inside(found->file, text, length);
    assert_inside(found->function, text, length);
    assert_inside(found->message, text, length);
    assert_ptr_equal(found->message.data + found->message.length, text + length);
    return true;
}

static const char *meaning_of(const struct library_line *found) {
    static const char *const levels[] = {"trace", "debug", "info", "warn", "error", "fatal"};
    static char meaning[512];
    snprintf(meaning, sizeof meaning, "%s %s %.*s:%u %.*s%s", found->component ?: "plain",
             levels[found->level], (int)found->file.length, found->file.data ?: "", found->line,
             (int)found->function.length, found->function.data ?: "",
             found->continues ? " continues" : "");
    return meaning;
}

static size_t write_sample(char line[static 256], const struct sample *sample) {
    return snprintf(line, 256, "%s%s", sample->prefix, sample->message);
}

TEST(every_variant_gives_its_level_place_and_message) {
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
        char line[256];
        struct library_line found;
        if (!recognize(line, write_sample(line, &samples[i]), &found))
            fail_msg("not recognized: %s", line);
        assert_string_equal(meaning_of(&found), samples[i].meaning);
        if (found.message.length != strlen(samples[i].message))
            fail_msg("a message of %zu bytes in: %s", found.message.length, line);
    }
}

TEST(ordinary_text_and_near_misses_are_not_recognized) {
    for (size_t i = 0; i < ARRAY_SIZE(ordinary); i++)
        for (size_t length = 0; length <= strlen(ordinary[i]); length++) {
            struct library_line found;
            if (recognize(ordinary[i], length, &found))
                fail_msg("%.*s is taken for %s", (int)length, ordinary[i], meaning_of(&found));
        }
}

TEST(plain_warnings_and_errors_have_their_level_and_their_whole_text) {
    for (const struct plain_sample *sample = plain_samples;
         sample < plain_samples + ARRAY_SIZE(plain_samples); sample++) {
        struct library_line found;
        for (size_t length = 0; length < strlen(sample->line); length++)
            assert_false(recognize(sample->line, length, &found) && found.component);
        if (!recognize(sample->line, strlen(sample->line), &found) || found.level != sample->level)
            fail_msg("level %d for: %s", found.level, sample->line);
        assert_null(found.component);
        assert_int_equal(found.message.length, strlen(sample->line));
    }
}

TEST(measurements_and_mentions_of_errors_are_no_errors) {
    for (size_t i = 0; i < ARRAY_SIZE(no_errors); i++) {
        struct library_line found;
        if (recognize(no_errors[i], strlen(no_errors[i]), &found))
            fail_msg("%s is taken for %s", no_errors[i], meaning_of(&found));
    }
}

/* Otherwise an error would be hidden on the strength of its first write. */
TEST(the_start_of_a_line_never_gets_a_lower_level_than_the_whole) {
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
        char line[256];
        size_t whole_length = write_sample(line, &samples[i]);
        struct library_line whole, part;
        assert_true(recognize(line, whole_length, &whole));
        bool was_recognized = false;
        for (size_t length = 0; length < whole_length; length++) {
            bool is_recognized = recognize(line, length, &part) && part.component;
            if (was_recognized && !is_recognized)
                fail_msg("no longer recognized: %.*s", (int)length, line);
            was_recognized = is_recognized;
            if (!is_recognized)
                continue;
            assert_string_equal(part.component, whole.component);
            assert_int_equal(part.line, whole.line);
            assert_true(part.level == whole.level ||
                        (part.level == LEVEL_ERROR && whole.level == LEVEL_WARN));
        }
    }
}

TEST(what_follows_a_line_does_not_change_its_meaning) {
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char line[512];
        const struct sample *sample = &samples[random_below(&seed, ARRAY_SIZE(samples))];
        size_t length = write_sample(line, sample);
        /* Without its message, whose words might make the line a harmless one. */
        const char *prefix = samples[random_below(&seed, ARRAY_SIZE(samples))].prefix;
        length += write_sample(line + length, &(struct sample){prefix, "text", ""});
        struct library_line found;
        if (!recognize(line, length, &found)) {
            fail_msg("not recognized: %s", line);
            return;
        }
        assert_string_equal(meaning_of(&found), sample->meaning);
    }
}

TEST(damaged_lines_are_read_within_their_bounds) {
    static const char alphabet[] = "  ::[]().019EIe!#\0\x80\xba\xff";
    uint64_t seed = 2;
    int recognized = 0, rounds = 200000;
    for (int round = 0; round < rounds; round++) {
        char line[256];
        size_t length = write_sample(line, &samples[random_below(&seed, ARRAY_SIZE(samples))]);
        for (size_t edits = 1 + random_below(&seed, 3); edits; edits--) {
            size_t at = random_below(&seed, length);
            if (random_below(&seed, 3))
                line[at] = alphabet[random_below(&seed, sizeof alphabet - 1)];
            else
                memmove(line + at, line + at + 1, --length - at);
        }
        struct library_line found;
        recognized += recognize(line, length - random_below(&seed, 4), &found);
    }
    assert_in_range(recognized, rounds / 20, rounds / 2);
}

/* A quadratic step would take hours here. */
TEST(a_line_of_megabytes_is_read_through) {
    static char line[1 << 21];
    for (const char *filler = " 1a["; *filler; filler++)
        for (size_t i = 0; i < ARRAY_SIZE(samples); i += 7) {
            memset(line, *filler, sizeof line);
            for (size_t at = 0; at < strlen(samples[i].prefix) / 3; at++)
                line[at] = samples[i].prefix[at];
            struct library_line found;
            assert_false(recognize(line, sizeof line, &found) && !found.continues);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_variant_gives_its_level_place_and_message),
        cmocka_unit_test(ordinary_text_and_near_misses_are_not_recognized),
        cmocka_unit_test(plain_warnings_and_errors_have_their_level_and_their_whole_text),
        cmocka_unit_test(measurements_and_mentions_of_errors_are_no_errors),
        cmocka_unit_test(the_start_of_a_line_never_gets_a_lower_level_than_the_whole),
        cmocka_unit_test(what_follows_a_line_does_not_change_its_meaning),
        cmocka_unit_test(damaged_lines_are_read_within_their_bounds),
        cmocka_unit_test(a_line_of_megabytes_is_read_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
