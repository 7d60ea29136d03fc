# The programs for the tests of the NCCL plugin. tests.mk includes this.

NCCL_DOUBLES := $(BUILD)/programs/nccl
NCCL_PROGRAMS := $(BUILD)/programs/nccl_ranks $(addprefix $(NCCL_DOUBLES)/,libnccl.so.2 site/libnccl-profiler.so)
TEST_PROGRAMS += $(NCCL_PROGRAMS)

$(BUILD)/programs/nccl_ranks: tests/programs/nccl/nccl_ranks.c tests/programs/scenario.h
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -Ilibclient/include -ldl -o $@

$(NCCL_DOUBLES)/libnccl.so.2: tests/programs/nccl/nccl_double.c
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -shared -fPIC -ldl -o $@ && ln -sf $(@F) $(@D)/libcuda.so.1

$(NCCL_DOUBLES)/site/libnccl-profiler.so: tests/programs/nccl/site_profiler.c
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -shared -fPIC -o $@
