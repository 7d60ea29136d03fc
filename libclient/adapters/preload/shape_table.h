/* The shapes of log lines. The first row that matches the start of a line wins.
 *
 * A row is SHAPE(component, glance, pattern). The glance spares most lines the pattern. It looks at
 * one or two characters: STARTS("[#") at the first ones, AFTER_NAME(":#") at those after the NAME
 * that the line starts with, NAME_ENDS("or") at that name's last two, AFTER_NUMBER(" M") at those
 * after a number that follows that name and one separator.
 *
 * A pattern joins these steps with && and ||:
 *
 *   IS("text")     that text, where # stands for a digit and ^ for a capital letter
 *   AHEAD("text")  the same, without moving past it
 *   NUMBER         one or more digits
 *   SPACES         any number of spaces, or none
 *   NAME           a host name or an identifier
 *   CLASS("Error") a class's name, perhaps behind its module's, that ends so
 *   ANY_OF("#:")   one or more of those characters
 *   END            the end of the line
 *   PAST(']')      anything, up to and including that character
 *   PLACE          file:line, each perhaps padded with spaces, which become the record's place
 *   FUNCTION(']')  as PAST, and what stands before the character becomes the record's function
 *   FUNCTION_UNTIL("text")   the same, for a text
 *   LEVEL(words)   the first of those words that fits, which gives the level
 *   ALWAYS(level)  gives the level where the line has no word for it
 *   CONTINUES      the line raises no marker
 *   FATAL_ABORTS   a fatal line raises none, since the abort() that follows is the incident
 *   ABOVE_INFO     the level that was given is at least warn
 *   MESSAGE        the message starts here, and not where the pattern ends
 *   TRY(pattern)   the pattern, or fails without moving: an alternative of several steps
 *   MAYBE(pattern) the pattern, or nothing
 *   NOT(pattern)   the pattern does not follow
 *   SKIPPING(field, pattern)   the pattern, behind up to eight such fields
 *
 * No step gives back what it took, so that matching stays linear.
 *
 * shapes.c includes this file once for each use that it makes of the rows. */
#ifndef SHAPE
#define SHAPE(component, glance, pattern)
#endif
#ifndef HARMLESS
#define HARMLESS(component, file, words)
#endif

/* clang-format off */

/* Levels of detail below info are all debug, which the default AFTERLOG_LEVEL records. */
#define MIOPEN_WORDS \
    WORD("Info2", DEBUG) WORD("Info", INFO) WORD("Trace", DEBUG) WORD("Command", INFO) \
    WORD("Warning", WARN) WORD("Error", ERROR) WORD("Fatal", FATAL)
#define HIP_WORDS \
    WORD("3", INFO) WORD("4", DEBUG) WORD("5", DEBUG) WORD("2", WARN) WORD("1", ERROR) \
    WORD("0", ERROR)
#define NCCL_WORDS \
    WORD("INFO", INFO) WORD("TRACE", DEBUG) WORD("CALL", DEBUG) WORD("ATTN", WARN) WORD("WARN", ERROR)
#define GLOG_WORDS \
    WORD("I", INFO) WORD("W", WARN) WORD("E", ERROR) WORD("F", FATAL) WORD("V", DEBUG)
#define CUDNN_WORDS WORD("I", INFO) WORD("W", WARN) WORD("E", ERROR) WORD("F", FATAL)
#define CUDNN_LATER_WORDS WORD("i", INFO) WORD("w", WARN) WORD("e", ERROR) WORD("f", FATAL)
#define UCX_WORDS \
    WORD("DEBUG", DEBUG) WORD("TRACE", DEBUG) WORD("REQ", DEBUG) WORD("DATA", DEBUG) \
    WORD("ASYNC", DEBUG) WORD("FUNC", DEBUG) WORD("POLL", DEBUG) WORD("INFO", INFO) \
    WORD("DIAG", INFO) WORD("PRINT", INFO) WORD("WARN", WARN) WORD("ERROR", ERROR) WORD("FATAL", FATAL)
#define ROCTRACER_WORDS \
    WORD("info", INFO) WORD("warning", WARN) WORD("error", ERROR) WORD("fatal", FATAL)
#define FABRIC_WORDS WORD("warn", WARN) WORD("info", INFO) WORD("trace", DEBUG) WORD("debug", DEBUG)
#define MLU_WORDS \
    WORD("INFO", INFO) WORD("VLOG", DEBUG) WORD("CNPAPI", DEBUG) WORD("WARNING", WARN) \
    WORD("ERROR", ERROR) WORD("FATAL", FATAL)

#define CAPITAL_WORDS \
    WORD("ERROR", ERROR) WORD("WARNING", WARN) WORD("WARN", WARN) WORD("CRITICAL", FATAL) \
    WORD("FATAL ERROR", FATAL) WORD("FATAL", FATAL)
#define SMALL_WORDS \
    WORD("error", ERROR) WORD("Error", ERROR) WORD("warning", WARN) WORD("Warning", WARN) \
    WORD("warn", WARN) WORD("critical", FATAL) WORD("fatal error", FATAL) WORD("fatal", FATAL) \
    WORD("Fatal Python error", FATAL) WORD("Fatal", FATAL) WORD("Fortran runtime error", ERROR) \
    WORD("Fortran runtime warning", WARN)
#define CALM_WORDS \
    WORD("INFO", INFO) WORD("DEBUG", INFO) WORD("info", INFO) WORD("debug", INFO)

#define EXCEPTION (CLASS("Error") || CLASS("Exception"))
#define DECIMAL (NUMBER && IS(".") && NUMBER)
#define TORCH_RANK (IS("[rank") && NUMBER && IS("]:"))

/* n1:4242:4250 [0] init.cc:88 (initTransports) NCCL WARN text. A plugin may give a signature for the file. */
SHAPE("nccl", AFTER_NUMBER(":#") || STARTS("[#"),
      MAYBE(IS("[#") && PAST(']') && IS(" ")) && NAME && IS(":") && NUMBER && IS(":") &&
      NUMBER && IS(" ") && MAYBE(IS("[") && MAYBE(IS("-")) && NUMBER && IS("] ")) &&
      (AHEAD("NCCL ") ||
       TRY(MAYBE(DECIMAL && IS(" ")) && PLACE &&
           MAYBE(IS("(") && (IS("operator())") || FUNCTION(')')) && IS(" "))) ||
       (FUNCTION('(') && PAST(')') && PAST(':') && NUMBER && IS(" "))) &&
      IS("NCCL ") && LEVEL(NCCL_WORDS) && IS(" "))

/* n1 4243 MIOpen(HIP)   0.412 (date): Info2 [Run] text, or a line of a call's dump */
SHAPE("miopen", STARTS("MI") || AFTER_NAME(" M") || AFTER_NUMBER(" M"),
      MAYBE(NAME && IS(" ")) && MAYBE(NUMBER && IS(" ")) && IS("MIOpen(") && NAME &&
      IS(")") && MAYBE(SPACES && DECIMAL) && MAYBE(IS(" (") && PAST(')')) && IS(": ") &&
      (TRY(LEVEL(MIOPEN_WORDS) && IS(" [") && FUNCTION(']') && IS(" ")) ||
       TRY(NAME && IS(" ") && LEVEL(MIOPEN_WORDS) && IS(" [") && FUNCTION(']') && IS(" ")) ||
       (ALWAYS(DEBUG) && MESSAGE && (IS("\t") || IS("}") || (NAME && IS(" ") && PAST(')') && PAST('{'))))))

/* MIOpen Error: text */
SHAPE("miopen", STARTS("MI"),
      IS("MIOpen Error: ") && ALWAYS(ERROR))

/* :3:rocvirtual.cpp           :3190: 0123456790 us: [pid:4242 tid: 0x7f3a] text */
SHAPE("hip", STARTS(":#"),
      IS(":") && LEVEL(HIP_WORDS) && IS(":") && (PLACE || (SPACES && IS(":0") && SPACES)) &&
      IS(": ") && NUMBER && MAYBE(IS("d")) && MAYBE(IS(" us")) && IS(": ") &&
      MAYBE(NUMBER && SPACES && IS(": ")) && MAYBE((IS("[pid:") || IS("[tid:")) && PAST(']')) && SPACES)

/* E! CuDNN (v91900 56) function cudnnBackendExecute() called: */
SHAPE("cudnn", AFTER_NAME("! "),
      LEVEL(CUDNN_WORDS) && IS("! CuDNN (v") && PAST(')') && IS(" ") && MESSAGE &&
      MAYBE(IS("function ") && FUNCTION('(')))

/* e!         Error: CUDNN_STATUS_BAD_PARAM; Reason: text */
SHAPE("cudnn", AFTER_NAME("! "),
      LEVEL(CUDNN_LATER_WORDS) && IS("! ") && SPACES && CONTINUES)

/* E20261225 10:15:02.123456  4243 main.cc:41] text */
SHAPE("glog", STARTS("^#") || STARTS("[r"),
      MAYBE(TORCH_RANK) && LEVEL(GLOG_WORDS) && IS("####") && MAYBE(IS("####")) &&
      IS(" ##:##:") && DECIMAL && IS(" ") && SPACES && NUMBER && IS(" ") && PLACE && IS("] ") &&
      FATAL_ABORTS)

/* 2026-12-25 10:15:02.123456: E xla/service/rendezvous.cc:127] text */
SHAPE("xla", STARTS("##"),
      IS("####-##-## ##:##:##.") && NUMBER && IS(": ") && LEVEL(GLOG_WORDS) && IS(" ") && PLACE &&
      IS("] ") && FATAL_ABORTS)

/* libfabric:4242:1798193702::core:core:ofi_open():499<warn> text */
SHAPE("libfabric", STARTS("li") && AFTER_NAME(":#"),
      IS("libfabric:") && NUMBER && IS(":") && MAYBE(NUMBER && IS(":") && PAST(':')) && PAST(':') &&
      PAST(':') && FUNCTION('(') && IS("):") && NUMBER && IS("<") && LEVEL(FABRIC_WORDS) && IS("> "))

/* /src/Indexing.cu:1553: select: block: [0,0,0], thread: [32,0,0] Assertion `i < n` failed. The call that fails next is the incident. */
SHAPE(DEVICE_ASSERT_COMPONENT, AFTER_NAME(":#") || STARTS("/"),
      PLACE && IS(": ") && FUNCTION_UNTIL(": block: [") && PAST(']') && IS(", thread: [") && PAST(']') &&
      IS(" ") && AHEAD("Assertion `") && ALWAYS(ERROR) && CONTINUES)

/* [rank3]:[E1225 10:15:02.123456789 ProcessGroupNCCL.cpp:616] text */
SHAPE("c10", STARTS("[^") || STARTS("[r"),
      MAYBE(TORCH_RANK) && IS("[") && LEVEL(GLOG_WORDS) &&
      MAYBE(NUMBER && IS(" ##:##:##.") && NUMBER) && IS(" ") && PLACE && IS("] ") && FATAL_ABORTS)

/* [rank3]: RuntimeError: text. The incident is the rank's failure, which follows. */
SHAPE("c10", STARTS("[r"),
      TORCH_RANK && IS(" ") && MESSAGE && ALWAYS(ERROR) && CONTINUES &&
      (IS("Traceback (most recent call last):") || (EXCEPTION && IS(": "))))

/* [1798193702.123456] [n1:4242 :0]          ucp_ep.c:310  UCX  ERROR text */
SHAPE("ucx", STARTS("[#"),
      IS("[") && NUMBER && IS(".######] ") && MAYBE(IS("[") && PAST(']')) && SPACES &&
      PLACE && NAME && SPACES && LEVEL(UCX_WORDS) && IS(" ") && SPACES)

/* [n1:4242 :0:4242]      ucp_ep.c:310  Assertion `ep != NULL' failed */
SHAPE("ucx", STARTS("[") && AFTER_NAME(":#"),
      IS("[") && NAME && IS(":") && NUMBER && SPACES && IS(":") && PAST(']') && SPACES &&
      PLACE && MAYBE(IS("UCX ")) && (AHEAD("Fatal: ") || AHEAD("Assertion `") || AHEAD("Bug: ")) &&
      ALWAYS(FATAL) && FATAL_ABORTS)

/* <2026-12-25 10:15:02 pid4242 tid4243> error: text */
SHAPE("roctracer", STARTS("<#"),
      IS("<####-##-## ##:##:## pid") && NUMBER && IS(" tid") && NUMBER && IS("> ") &&
      LEVEL(ROCTRACER_WORDS) && IS(": ") && FATAL_ABORTS)

/* 1000:2000 4242:4243 hipLaunchKernel(args) kernel=saxpy :17 */
SHAPE("roctracer", STARTS("#") && AFTER_NAME(":#"),
      NUMBER && IS(":") && NUMBER && IS(" ") && NUMBER && IS(":") && NUMBER && IS(" ") &&
      MESSAGE && (AHEAD("hip") || AHEAD("__hip") || AHEAD("hsa_")) && FUNCTION('(') && ALWAYS(DEBUG))

/* [2026-12-25 10:15:02.123456][MLU-OPS][ERROR][4242][Card:0]: text */
SHAPE("mlu-ops", STARTS("[#"),
      IS("[####-##-## ##:##:##.") && NUMBER && (IS("][MLU-OPS][") || IS("][MLUOP][")) &&
      LEVEL(MLU_WORDS) && IS("][") && NUMBER && IS("][Card:") && PAST(']') && IS(": "))

/* Any program's warnings and errors. They keep their stream and their whole text, and are neither
 * hidden nor markers. A solver's "Error: 0.3" is a measurement, while an address, a date and
 * "404 Not Found" start a message. */
#define MEASUREMENT \
    (MAYBE(ANY_OF(" :")) && (IS("=") || (MAYBE(ANY_OF("+-")) && NUMBER && \
     (END || ANY_OF(",%") || TRY(ANY_OF("eE") && ANY_OF("+-#")) || (IS(".") && NUMBER && !IS("."))))))
#define WORD_LABEL TRY(LEVEL(SMALL_WORDS CAPITAL_WORDS) && IS(":"))
#define CLASS_LABEL (((EXCEPTION && ALWAYS(ERROR)) || (CLASS("Warning") && ALWAYS(WARN))) && IS(": "))
#define LABEL (!AHEAD("#") && (WORD_LABEL || CLASS_LABEL) && NOT(MEASUREMENT))
#define LEVEL_FIELD \
    (AHEAD("^^") && LEVEL(CALM_WORDS CAPITAL_WORDS) && ANY_OF(" :|") && NOT(MEASUREMENT))

/* ERROR on proc 2: text. Two more capitals are a heading, such as ERROR NORM. */
SHAPE(PLAIN, STARTS("^^") || STARTS(" ^"),
      MAYBE(IS(" ")) && LEVEL(CAPITAL_WORDS) &&
      (ANY_OF(":!") || (ANY_OF(" ") && (AHEAD("STOP") || !AHEAD("^^")))) && NOT(MEASUREMENT))

/* Fatal error in MPI_Recv: text */
SHAPE(PLAIN, STARTS("Fa"),
      IS("Fatal error") && (END || ANY_OF(" :,!")) && ALWAYS(FATAL))

/* ValueError: text */
SHAPE(PLAIN, (AFTER_NAME(":") && (NAME_ENDS("or") || NAME_ENDS("on") || NAME_ENDS("ng"))) ||
             STARTS("F") || STARTS("fa") || STARTS(" E") || STARTS(" W"),
      MAYBE(IS(" ")) && LABEL)

/* train.py: error: text */
SHAPE(PLAIN, AFTER_NAME(": "),
      NAME && IS(": ") && !AHEAD("#") && WORD_LABEL && NOT(MEASUREMENT))

/* /src/train.py:12: RuntimeWarning: text */
SHAPE(PLAIN, AFTER_NAME(":#") || STARTS("/"),
      PLACE && MAYBE(IS(":#") && MAYBE(NUMBER)) && IS(": ") && LABEL)

/* 2026-01-02 03:04:05,678 - train - ERROR - text */
SHAPE(PLAIN, STARTS("[") || STARTS("##"),
      (AHEAD("[") || AHEAD("####-##-##") || AHEAD("##:##:##") || AHEAD("##/##/##") ||
       AHEAD("####/##/##")) &&
      SKIPPING((AHEAD("[") ? PAST(']') : AHEAD("#") && PAST(' ')) && MAYBE(ANY_OF(" -|:")),
               !AHEAD("#") && !AHEAD("[#") &&
               (IS("[") ? TRY(LEVEL(CALM_WORDS CAPITAL_WORDS SMALL_WORDS) && SPACES && IS("]")) || LEVEL_FIELD
                        : TRY(LEVEL_FIELD) || TRY(WORD_LABEL && NOT(MEASUREMENT)) ||
                          (NAME && ANY_OF(" -|:") && LEVEL_FIELD))) &&
      ABOVE_INFO)

/* Messages that healthy runs print at a library's error level. They count as warnings. The line's
 * file and its message must each hold the row's text. */
HARMLESS("hip", "", "Cannot find the function: ") /* rocBLAS looks in module after module */
HARMLESS("hip", "hip_fatbin.cpp", "Missing CO for these ISAs")

/* RCCL's advice on the node's settings. */
HARMLESS("nccl", "", "NUMA auto balancing enabled")
HARMLESS("nccl", "", "Missing \"iommu=pt\"")
HARMLESS("nccl", "", "Missing \"amd_iommu=on\"")
HARMLESS("nccl", "", "Missing \"HSA_FORCE_FINE_GRAIN_PCIE=1\"")
HARMLESS("nccl", "alt_rsmi", "Could not read node")
HARMLESS("nccl", "", " set by environment is ignored")
/* NCCL tries one transport after another. */
HARMLESS("nccl", "", "NET/OFI Failed to initialize ")
HARMLESS("nccl", "", "NET/OFI aws-ofi-nccl initialization failed")
HARMLESS("nccl", "net_ib", "Unable to open device")
HARMLESS("nccl", "ibvwrap", "Failed to open libibverbs")
HARMLESS("nccl", "search", "falling back to simple order")
HARMLESS("nccl", "", "Cannot initialize CollNet")
/* The subnet manager has swept the fabric. */
HARMLESS("nccl", "net_ib", "client reregistration")
HARMLESS("nccl", "net_ib", "GID table change")

/* Inductor's autotuning tries configurations that cannot work. */
HARMLESS("glog", "select_algorithm.py", "")
/* A rendezvous that finds its port taken connects to the store that has it. */
HARMLESS("c10", "socket.cpp", "The server socket has failed to ")

/* XLA and TensorFlow, which have logged in both shapes. */
#define HARMLESS_IN_XLA(file, words) HARMLESS("glog", file, words) HARMLESS("xla", file, words)
HARMLESS_IN_XLA("", "Unable to register cu")
HARMLESS_IN_XLA("cuda_timer", "Delay kernel timed out")
HARMLESS_IN_XLA("slow_operation_alarm", "")
HARMLESS_IN_XLA("", "failed call to cuInit") /* it goes on with the CPU */

#undef SHAPE
#undef HARMLESS

/* clang-format on */
