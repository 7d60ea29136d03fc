# Tests, benchmarks and linters. The top Makefile includes this.

.PHONY: test run-tests test-all test-sanitized test-runtimes test-aarch64 test-service test-slurm test-mpi test-browser soak fuzz \
	test-dist lint format
.SECONDARY:

TEST_FLAGS = -Ilibclient/include -DSOURCE_DIR='"$(CURDIR)"' -DBUILD_DIR='"$(abspath $(BUILD))"'
SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
SYSTEM_TESTS := $(patsubst tests/system/%.c,$(BUILD)/tests/%,$(wildcard tests/system/test_*.c))
TEST_PROGRAMS := $(addprefix $(BUILD)/programs/,attaches coarse coarse-static deaths deaths-static deny forks handlers \
	host host-static loader logging logging-static printing printing-fortified unmodified troubles plugin.so undisturbed undisturbed-bare obeys obeys-static traces skewed_clock.so)

$(BUILD)/tests/%.o: tests/%.c | needs-build
	$(call say,CC)
	$(Q)$(COMPILE) $(TEST_FLAGS) $(LIBRARY_CFLAGS) -c $< -o $@

$(BUILD)/tests/%: $(BUILD)/tests/unit/%.o $(BUILD)/core/core.a
	$(call say,LINK)
	$(Q)$(LINK) $^ $(LIBRARY_LDLIBS) -lcmocka -lm -o $@

$(BUILD)/tests/%: $(BUILD)/tests/system/%.o $(SUPPORT) $(BUILD)/core/core.a
	$(call say,LINK)
	$(Q)$(LINK) $^ $(LIBRARY_LDLIBS) -lcmocka -o $@

$(BUILD)/tests/%: $(BUILD)/tests/heavy/%.o $(SUPPORT) $(BUILD)/core/core.a
	$(call say,LINK)
	$(Q)$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(LIBRARY_LDLIBS) -lcmocka -o $@

# Without the collector's libraries, so that it also builds for another architecture.
$(BUILD)/tests/test_ring: tests/unit/test_ring.c $(patsubst %.c,$(BUILD)/client/%.o,$(SHM_SOURCES)) \
		$(HEADERS) $(BUILD)/lib/libafterlog.so
	$(call say,LINK)
	$(Q)$(LINK) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(filter %.c %.o,$^) $(USE_CLIENT) -lcmocka -lrt -o $@

$(BUILD)/tests/test_shapes $(BUILD)/fuzz_shapes: $(BUILD)/core/libclient/adapters/preload/shapes.o
$(BUILD)/tests/test_matcher: $(BUILD)/core/libclient/adapters/preload/matcher.o
-include $(BUILD)/core/libclient/adapters/preload/shapes.d $(BUILD)/core/libclient/adapters/preload/matcher.d

# The tests name lines in these, so their flags are fixed.
BUILD_PROGRAM = $(CC) $(LANGUAGE) $(WARNINGS) -O2 -g -fomit-frame-pointer -pthread $(LDFLAGS) $<

$(BUILD)/programs/%: tests/programs/%.c tests/programs/scenario.h $(HEADERS) $(BUILD)/lib/libafterlog.so
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -Wl,--no-as-needed $(USE_CLIENT) -ldl -lm -o $@

$(BUILD)/programs/%-static: tests/programs/%.c tests/programs/scenario.h $(HEADERS) $(BUILD)/lib/libafterlog.a
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -Ilibclient/include $(BUILD)/lib/libafterlog.a \
		$(CLIENT_SANITIZE) -fno-sanitize=null -lrt -lm -o $@

$(addprefix $(BUILD)/programs/,unmodified printing troubles): $(BUILD)/programs/%: tests/programs/%.c tests/programs/scenario.h
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -Ilibclient/include -U_FORTIFY_SOURCE -o $@

$(BUILD)/programs/printing-fortified: tests/programs/printing.c tests/programs/scenario.h
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -Ilibclient/include -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -o $@

$(BUILD)/programs/undisturbed-bare: tests/programs/undisturbed.c tests/programs/scenario.h
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -Ilibclient/include -DBARE -o $@

include tests/cxx.mk
include tests/nccl.mk
include tests/cuda.mk

$(BUILD)/programs/skewed_clock.so $(BUILD)/programs/plugin.so: $(BUILD)/programs/%.so: tests/programs/%.c
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -shared -fPIC -o $@

TEST_PROGRAMS += $(BUILD)/programs/counts_signals
$(BUILD)/programs/counts_signals: tests/programs/counts_signals.c tests/programs/scenario.h
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -Ilibclient/include -o $@

$(BUILD)/programs/deny: tests/programs/deny.c
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -o $@

test:
	@$(NEEDS) install client build test
	+@$(SUBMAKE) run-tests

# The system tests take longest, so they start first.
run-tests: all $(UNIT_TESTS) $(SYSTEM_TESTS) $(TEST_PROGRAMS)
	@tests/run $(SYSTEM_TESTS) $(UNIT_TESTS)

# The client gets only UBSan: ASan would take the test programs' signals. test_build is about how
# users link the client, which a sanitizer changes. test_python has a unit test in its place.
UBSAN := -fsanitize=undefined -fno-sanitize-recover=all
test-sanitized:
	@$(NEEDS) install client build test
	+@$(SUBMAKE) run-tests BUILD=$(BUILD)/sanitized CLIENT_SANITIZE='$(UBSAN)' \
		SANITIZE='-fsanitize=address $(UBSAN) -DAFTERLOG_SANITIZE' \
		SYSTEM_TESTS='$(filter-out %/test_build %/test_python,$(SYSTEM_TESTS:$(BUILD)/%=$(BUILD)/sanitized/%))'

$(BUILD)/client/%.o $(BUILD)/lib/$(SONAME) $(BUILD)/lib/$(PRELOAD) $(BUILD)/tests/test_ring: override SANITIZE = $(CLIENT_SANITIZE)

RUNTIME_TESTS := $(addprefix $(BUILD)/tests/test_,cpython_suite runtimes real_programs library_logs opencl)
test-runtimes:
	@$(NEEDS) install client build test runtimes
	+@$(SUBMAKE) all $(RUNTIME_TESTS)
	@tests/run $(RUNTIME_TESTS)

test-aarch64:
	@$(NEEDS) install client build test aarch64
	+@tests/heavy/aarch64 $(BUILD)/aarch64

test-service:
	@$(NEEDS) install client build test deb rpm service
	+@$(SUBMAKE) all $(TEST_PROGRAMS) $(BUILD)/tests/test_service $(BUILD)/tests/test_packages
	+@$(SUBMAKE) deb rpm >/dev/null
	+@tests/heavy/prepare-machine $(BUILD)/machine $(BUILD)/afterlog_$(VERSION)_*.deb
	@tests/run $(BUILD)/tests/test_service $(BUILD)/tests/test_packages

$(BUILD)/tests/test_service $(BUILD)/tests/test_packages: $(BUILD)/tests/heavy/machine.o

test-slurm:
	@$(NEEDS) install client build test mpi slurm
	+@$(SUBMAKE) all $(TEST_PROGRAMS) $(BUILD)/tests/test_slurm $(BUILD)/tests/test_gathering
	@tests/run $(BUILD)/tests/test_slurm $(BUILD)/tests/test_gathering

test-mpi:
	@$(NEEDS) install client build test mpi
	+@$(SUBMAKE) all $(BUILD)/programs/counts_signals $(BUILD)/tests/test_mpi
	@tests/run $(BUILD)/tests/test_mpi

$(BUILD)/tests/test_mpi $(BUILD)/tests/test_slurm: $(BUILD)/tests/heavy/solver_job.o

test-browser:
	@$(NEEDS) install client build test browser
	+@$(SUBMAKE) all $(TEST_PROGRAMS) $(BUILD)/tests/test_page
	@tests/run $(BUILD)/tests/test_page

$(BUILD)/programs/portable: tests/programs/portable.c tests/programs/scenario.h
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -Ilibclient/include -ldl -o $@

# Without micromamba there is no archive, and the tests say that they are skipped.
test-dist:
	@$(NEEDS) install client build test
	+@$(SUBMAKE) all $(addprefix $(BUILD)/programs/,deny portable plugin.so) $(NCCL_PROGRAMS) $(BUILD)/tests/test_dist
ifneq ($(shell command -v micromamba),)
	+@$(SUBMAKE) dist DIST_TARGETS='$(addprefix $(DIST_BUILD)/programs/,portable unmodified deaths plugin.so)'
endif
	@ARCHIVE=$(abspath $(DIST_ARCHIVE)) SYSROOT=$(DIST_TOOLS)/$(DIST_TRIPLE)/sysroot tests/run $(BUILD)/tests/test_dist

soak:
	@$(NEEDS) install client build test
	+@$(SUBMAKE) all $(TEST_PROGRAMS) $(BUILD)/tests/test_soak
	@tests/run $(BUILD)/tests/test_soak

FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_OPTIONS ?= -max_total_time=60

$(BUILD)/fuzz_%: tests/fuzz/fuzz_%.c $(BUILD)/core/core.a
	$(call say,LINK)
	$(Q)$(LINK) -fsanitize=fuzzer $(LANGUAGE) $(WARNINGS) $(LIBRARY_CFLAGS) $^ $(LIBRARY_LDLIBS) -o $@

fuzz:
	@$(NEEDS) install client build test fuzz
	+@$(SUBMAKE) all $(TEST_PROGRAMS)
	+@$(SUBMAKE) $(FUZZERS) BUILD=$(BUILD)/fuzz CC=clang SANITIZE='-fsanitize=fuzzer-no-link,address $(UBSAN) -DAFTERLOG_SANITIZE'
	@tests/fuzz/run $(BUILD) $(BUILD)/fuzz $(FUZZ_OPTIONS)

# The stages run side by side, so what they share is installed and built first.
test-all:
	@$(NEEDS) install client build test runtimes mpi browser cxx aarch64 fuzz deb rpm service slurm corpus
	+@$(SUBMAKE) all $(TEST_PROGRAMS) $(SUPPORT)
	+@$(SUBMAKE) --output-sync=recurse test-service test-sanitized fuzz test-runtimes test-python soak \
		test-cxx test-aarch64 test-slurm test-mpi test-corpus test-cluster test-torch test-browser test-dist \
		SOAK_DEATHS=300 FUZZ_OPTIONS='-seed=1 -runs=4000'

include tests/bench/bench.mk

C_FILES = $(shell find shm libclient collectord config tests -name '*.[ch]' -o -name '*.[ch]pp' -o -name '*.cu')
TIDY_STAMPS = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out $(UNTIDIED) $(ABSENT_LOGGERS),$(filter %.c %.cpp,$(C_FILES))))

MPI_INCLUDES = $(patsubst -I%,-isystem %,$(filter -I%,$(shell mpicc.mpich -show 2>/dev/null)))

# At its default of 225,000 steps a function, the analyzer alone would take a third of CI's time.
ANALYZER_EFFORT := -Xclang -analyzer-config -Xclang max-nodes=20000

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h %.hpp,$(C_FILES))
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(if $(filter %.cpp,$<),-std=c++17 -I.,$(LANGUAGE)) -O2 $(TEST_FLAGS) \
		$(LIBRARY_CFLAGS) $(QUILL_FLAGS) $(MPI_INCLUDES) $(CUDA_FLAGS) $(ANALYZER_EFFORT) >$@ 2>&1 || { cat $@; exit 1; }

lint:
	@$(NEEDS) install client build test cxx mpi lint
	@clang-format --dry-run --Werror $(C_FILES)
	@tests/check-includes
	@tests/check-links
	@shellcheck .ci/run packaging/needs tests/check-includes tests/check-links tests/run tests/gpu/run tests/fuzz/run tests/programs/contain packaging/afterlog.bash $(wildcard packaging/slurm/*) \
		libclient/adapters/cuda/describe-toolkit $(addprefix packaging/deb/,build postinst prerm postrm) $(addprefix packaging/dist/,pack toolchain) \
		$(addprefix tests/heavy/,aarch64 boot prepare-machine slurm) tests/corpus/cluster $(wildcard tests/corpus/programs/*.sh)
	+@$(SUBMAKE) -k lint-python $(TIDY_STAMPS)

format:
	@clang-format -i $(C_FILES)

include tests/python.mk
include tests/corpus/corpus.mk
-include $(wildcard $(BUILD)/tests/*/*.d)
