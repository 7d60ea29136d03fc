# `make bench`, and `make bench-PART` for one part. tests.mk includes this.

BENCH := $(BUILD)/bench
BENCH_PARTS := loggers calls incidents scaling preload node jobs collectives real
BENCH_HEADERS := $(wildcard tests/bench/*.h) $(HEADERS)
BENCH_C = $(LINK) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(filter %.c %.o,$^)
BENCH_CXX = $(CXX) -std=c++17 -pthread $(CXX_WARNINGS) $(CPPFLAGS) $(CFLAGS) -I. $(filter %.cpp %.o,$^)
CLOCK_OBJECT := $(BUILD)/client/shm/base/clock.o

.PHONY: bench bench-programs $(BENCH_PARTS:%=bench-%)

# Quill is only headers. QUILL names the prefix that holds them, if the compiler does not find them.
QUILL_FLAGS = $(if $(QUILL),-isystem $(QUILL)/include)
lacks_header = $(shell printf '\043if __has_include(<$(1)>)\n\043error\n\043endif\n' | \
	$(CXX) $(CPPFLAGS) $(QUILL_FLAGS) -E -x c++ - >/dev/null 2>&1 && echo tests/bench/loggers/$(2))
ABSENT_LOGGERS = $(call lacks_header,quill/Backend.h,quill.cpp) $(call lacks_header,spdlog/spdlog.h,spdlog.cpp) \
	$(call lacks_header,lttng/tracepoint.h,lttng.c)
LOGGERS = afterlog-shared afterlog-coarse \
	$(basename $(notdir $(filter-out $(ABSENT_LOGGERS),$(wildcard tests/bench/loggers/*.c*))))
CONTENDER := $(BUILD)/tests/bench/contender.o $(CLOCK_OBJECT) $(BENCH_HEADERS)

$(BENCH)/logger-lttng: LOGGER_FLAGS = -llttng-ust -ldl
$(BENCH)/logger-spdlog: LOGGER_FLAGS = $$(pkg-config --cflags --libs spdlog)
$(BENCH)/logger-quill: LOGGER_FLAGS = $(QUILL_FLAGS)
$(BENCH)/logger-afterlog: LOGGER_FLAGS = $(USE_CLIENT)

$(BENCH)/logger-%: tests/bench/loggers/%.c $(CONTENDER) | $(CLIENT)
	$(call say,CC)
	$(Q)$(BENCH_C) $(LOGGER_FLAGS) -o $@

$(BENCH)/logger-%: tests/bench/loggers/%.cpp $(CONTENDER)
	$(call say,CXX)
	$(Q)$(BENCH_CXX) $(LOGGER_FLAGS) -o $@

$(BENCH)/logger-afterlog-coarse: tests/bench/loggers/afterlog.c $(CONTENDER) | $(CLIENT)
	$(call say,CC)
	$(Q)$(BENCH_C) -DAFTERLOG_COARSE_CLOCK $(USE_CLIENT) -o $@

$(BENCH)/liblogging.so: tests/bench/loggers/afterlog.c $(BENCH_HEADERS) | $(CLIENT)
	$(call say,CC)
	$(Q)$(BENCH_C) -shared -fPIC $(USE_CLIENT) -o $@

$(BENCH)/logger-afterlog-shared: $(BENCH)/liblogging.so $(CONTENDER)
	$(call say,LINK)
	$(Q)$(BENCH_C) -L$(BENCH) -Wl,-rpath,'$$ORIGIN' -llogging -o $@

$(BENCH)/cxx_calls.o: tests/bench/cxx_calls.cpp $(BENCH_HEADERS)
	$(call say,CXX)
	$(Q)$(BENCH_CXX) -Ilibclient/include -c -o $@

$(BENCH)/calls: $(BENCH)/cxx_calls.o $(CLOCK_OBJECT)
$(BENCH)/calls $(BENCH)/subject: $(BENCH)/%: tests/bench/%.c $(BENCH_HEADERS) | $(CLIENT)
	$(call say,CC)
	$(Q)$(BENCH_C) -g $(USE_CLIENT) -Wl,--as-needed -lstdc++ -o $@

$(BENCH)/subject-plain: tests/bench/subject.c $(BENCH_HEADERS)
	$(call say,CC)
	$(Q)$(BENCH_C) -Ilibclient/include -DAFTERLOG_MIN_LEVEL=AFTERLOG_LEVEL_OFF -o $@

$(BENCH)/slow_files.so: tests/bench/slow_files.c
	$(call say,CC)
	$(Q)$(BENCH_C) -shared -fPIC -ldl -o $@

$(BENCH)/preload: tests/bench/preload.c $(BENCH_HEADERS)
	$(call say,CC)
	$(Q)$(BENCH_C) -o $@

$(addprefix $(BENCH)/,loggers incidents scaling node jobs collectives real): $(BENCH)/%: $(BUILD)/tests/bench/%.o $(SUPPORT) $(BUILD)/core/core.a
	$(call say,LINK)
	$(Q)$(LINK) $^ $(LIBRARY_LDLIBS) -lcmocka -o $@

bench-programs:
	@$(NEEDS) install client build test bench
	+@$(SUBMAKE) all $(addprefix $(BENCH)/,$(BENCH_PARTS) $(LOGGERS:%=logger-%) subject subject-plain slow_files.so) \
		$(addprefix $(BUILD)/,examples/demo programs/deaths programs/deaths-static programs/printing) $(NCCL_PROGRAMS)

UNDER_COLLECTOR = $(BUILD)/bin/afterlog run --no-preload --dir $(BENCH)/store --
bench-calls: BENCH_RUN = AFTERLOG_TRACE=all,-span $(UNDER_COLLECTOR) $(BENCH)/calls
bench-collectives bench-real: BENCH_RUN = $(if $(filter $(TORCH_FROM_CONDA),$(TORCH)),$(SUBMAKE) $(TORCH)/.made;) \
	TEST_TORCH=$(abspath $(TORCH)) $(BENCH)/$*
bench-preload: BENCH_RUN = $(UNDER_COLLECTOR) $(BENCH)/preload $(abspath $(BUILD))/lib/$(PRELOAD)

$(BENCH_PARTS:%=bench-%): bench-%: bench-programs
	@echo; echo '== $@'; $(or $(BENCH_RUN),$(BENCH)/$*)

# One at a time, whatever -j says.
bench: bench-programs
	+@for part in $(BENCH_PARTS); do $(MAKE) --silent --no-print-directory -o bench-programs bench-$$part || exit; done
