# The tests of the CUDA adapter: against doubles in `make test`, and on a GPU. tests.mk includes this.

.PHONY: test-gpu cuda-headers

CUDA_C_FILES := $(wildcard libclient/adapters/cuda/*.c tests/programs/cuda/*.c)
DOUBLES := $(BUILD)/programs/cuda

ifeq ($(CUDA_ROOT),)
UNTIDIED += $(CUDA_C_FILES)
else
TEST_PROGRAMS += $(BUILD)/programs/cuda_replay $(DOUBLES)/$(CUPTI_SONAME)
DOUBLE_HEADERS := $(wildcard tests/programs/cuda/*.h) $(CUDA_TOOLKIT_H)

$(CUDA_C_FILES:%=$(BUILD)/tidy/%.ok): $(CUDA_TOOLKIT_H)

$(DOUBLES)/libcuda.so.1: tests/programs/cuda/driver_double.c $(DOUBLE_HEADERS)
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) $(CUDA_FLAGS) -shared -fPIC -Wl,-soname,$(@F) -ldl -o $@

# Without a soname, so that a copy under another name is another library.
$(DOUBLES)/$(CUPTI_SONAME): tests/programs/cuda/cupti_double.c $(DOUBLES)/libcuda.so.1
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) $(CUDA_FLAGS) -shared -fPIC $(DOUBLES)/libcuda.so.1 -o $@

$(BUILD)/programs/cuda_replay: tests/programs/cuda/replay.c tests/programs/scenario.h $(DOUBLES)/libcuda.so.1
	$(call say,CC)
	$(Q)$(BUILD_PROGRAM) $(CUDA_FLAGS) $(DOUBLES)/libcuda.so.1 -Wl,-rpath,'$$ORIGIN/cuda' -o $@
endif

NVCC ?= $(firstword $(wildcard $(CUDA_ROOT:%=%/bin/nvcc)) $(shell command -v nvcc))

# Code for every family of GPU, since this machine may have none to ask.
$(BUILD)/programs/gpu_kernels: tests/programs/cuda/kernels.cu
	$(call say,NVCC)
	$(Q)$(NVCC) -O2 -g -arch=all-major $< -o $@

test-gpu:
	@$(NEEDS) install client build test
	+@$(SUBMAKE) all $(BUILD)/tests/test_gpu $(BUILD)/programs/nccl_ranks $(if $(and $(CUDA_ROOT),$(NVCC)),$(BUILD)/programs/gpu_kernels)
	@tests/run $(BUILD)/tests/test_gpu

# Prints a folder for CUDA_HOME, if no toolkit is found and micromamba can install the headers.
CUDA_FROM_CONDA := $(abspath $(BUILD))/cuda-headers
cuda-headers: $(if $(CUDA_ROOT),,$(if $(shell command -v micromamba),$(CUDA_FROM_CONDA)/.made))
	@$(if $^,echo $(CUDA_FROM_CONDA),:)

$(CUDA_FROM_CONDA)/.made:
	@echo 'Installing the headers of CUDA and CUPTI from conda-forge into $(@D)' >&2
	@rm -rf $(@D) && micromamba create --quiet --yes --root-prefix $(CONDA).cache --prefix $(@D) \
		--override-channels --channel conda-forge cuda-version=13 cuda-cupti-dev cuda-cudart-dev cuda-crt >&2
	@touch $@
