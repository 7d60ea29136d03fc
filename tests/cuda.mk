# The tests of the CUDA adapter: against doubles in `make test`, and on a GPU. tests.mk includes this.

.PHONY: test-gpu cuda-headers nvml-header

CUDA_C_FILES := $(wildcard libclient/adapters/cuda/*.c tests/programs/cuda/*.c)
DOUBLES := $(BUILD)/programs/cuda

ifeq ($(CUDA_ROOT),)
UNTIDIED += $(CUDA_C_FILES)
else
TEST_PROGRAMS += $(addprefix $(BUILD)/programs/,cuda_replay cuda_torch_replay) $(addprefix $(DOUBLES)/,$(CUPTI_SONAME) profiler.so)
CUPTI_NAMES_H := $(BUILD)/cuda/cupti_names.h
DOUBLE_HEADERS := $(wildcard tests/programs/cuda/*.h) $(CUDA_TOOLKIT_H)

$(CUDA_C_FILES:%=$(BUILD)/tidy/%.ok): $(CUDA_TOOLKIT_H) $(CUPTI_NAMES_H)

# What cuptiGetCallbackName() answers, as initializers.
cupti_names = echo '\#define $(1)_NAMES \'; \
	sed -n 's/^ *CUPTI_$(1)_TRACE_CBID_\(_*cu[A-Za-z0-9_]*\) *= *\([0-9]*\),.*/[\2] = "\1", \\/p' $(CUPTI_HEADERS)/cupti_$(2)_cbid.h; echo
$(CUPTI_NAMES_H): $(CUDA_TOOLKIT_H)
	$(Q){ $(call cupti_names,DRIVER,driver); $(call cupti_names,RUNTIME,runtime); } >$@

$(DOUBLES)/libcuda.so.1: tests/programs/cuda/driver_double.c $(DOUBLE_HEADERS)
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) $(CUDA_FLAGS) -shared -fPIC -Wl,-soname,$(@F) -ldl -o $@

# Without a soname, so that a copy under another name is another library.
$(DOUBLES)/$(CUPTI_SONAME): tests/programs/cuda/cupti_double.c $(DOUBLES)/libcuda.so.1 $(CUPTI_NAMES_H)
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) $(CUDA_FLAGS) -shared -fPIC $(DOUBLES)/libcuda.so.1 -o $@

$(DOUBLES)/profiler.so: tests/programs/cuda/profiler.c $(DOUBLES)/$(CUPTI_SONAME)
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) $(CUDA_FLAGS) -shared -fPIC -L$(DOUBLES) -l:$(CUPTI_SONAME) -o $@

$(BUILD)/programs/cuda_replay $(BUILD)/programs/cuda_torch_replay: $(BUILD)/programs/cuda_%: tests/programs/cuda/%.c tests/programs/scenario.h $(DOUBLES)/libcuda.so.1
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) $(CUDA_FLAGS) $(DOUBLES)/libcuda.so.1 -Wl,-rpath,'$$ORIGIN/cuda' -ldl -o $@
endif

NVML_FROM_CONDA := $(abspath $(BUILD))/nvml-header
NVML_HEADERS := $(firstword $(foreach root,$(NVML_FROM_CONDA) $(CUDA_ROOT),$(call cuda_folder,$(root),include,nvml.h)))
NVML_DOUBLE := tests/programs/nvml_double.c
# The double knows the recovery action, which older headers lack.
ifeq ($(if $(NVML_HEADERS),$(shell grep -l GPU_RECOVERY_ACTION_NONE $(NVML_HEADERS)/nvml.h)),)
UNTIDIED += $(NVML_DOUBLE)
else
TEST_PROGRAMS += $(BUILD)/programs/nvml/libnvidia-ml.so.1
$(BUILD)/tidy/$(NVML_DOUBLE).ok: CUDA_FLAGS := -isystem $(NVML_HEADERS)
$(BUILD)/programs/nvml/libnvidia-ml.so.1: $(NVML_DOUBLE)
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) -isystem $(NVML_HEADERS) -shared -fPIC -o $@
endif

NVCC ?= $(firstword $(wildcard $(CUDA_ROOT:%=%/bin/nvcc)) nvcc)

$(BUILD)/tests/nccl_ranks: $(BUILD)/programs/nccl_ranks
	$(Q)mkdir -p $(@D) && ln -sfr $< $@

test-gpu:
	@$(NEEDS) install client build test
	+@$(SUBMAKE) all $(BUILD)/tests/test_gpu $(BUILD)/tests/nccl_ranks
	@NVCC='$(NVCC)' tests/gpu/run $(BUILD) $(BUILD)/tests $(BUILD)/gpu-results

# Prints a folder for CUDA_HOME, if no toolkit is found and micromamba can install the headers.
CUDA_FROM_CONDA := $(abspath $(BUILD))/cuda-headers
cuda-headers: $(if $(CUDA_ROOT),,$(if $(shell command -v micromamba),$(CUDA_FROM_CONDA)/.made))
	@$(if $^,echo $(CUDA_FROM_CONDA),:)

nvml-header: $(if $(shell command -v micromamba),$(NVML_FROM_CONDA)/.made)

$(CUDA_FROM_CONDA)/.made: CONDA_PACKAGES := cuda-cupti-dev cuda-cudart-dev cuda-crt
$(NVML_FROM_CONDA)/.made: CONDA_PACKAGES := cuda-nvml-dev
$(CUDA_FROM_CONDA)/.made $(NVML_FROM_CONDA)/.made:
	@echo 'Installing $(CONDA_PACKAGES) from conda-forge into $(@D)' >&2
	@rm -rf $(@D) && micromamba create --quiet --yes --root-prefix $(CONDA).cache --prefix $(@D) \
		--override-channels --channel conda-forge cuda-version=13 $(CONDA_PACKAGES) >&2
	@touch $@
