# The CUDA adapter, built where the headers of CUDA 12 or later and of CUPTI are found.

# A toolkit that is named is the only one tried.
CUDA_ROOTS := $(or $(CUDA_HOME),$(CUDA_PATH), \
	$(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))) /usr/local/cuda /usr)
CUDA_TARGET := $(patsubst aarch64,sbsa,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || true))))-linux

# The first folder under the root $(1) whose $(2) has a file that matches $(3).
cuda_folder = $(patsubst %/,%,$(dir $(firstword $(wildcard \
	$(foreach place,$(1) $(1)/targets/$(CUDA_TARGET) $(1)/extras/CUPTI,$(foreach folder,$(2),$(place)/$(folder)/$(3)))))))
cuda_includes = $(addprefix -isystem ,$(filter-out /usr/include, \
	$(sort $(call cuda_folder,$(1),include,cuda.h) $(call cuda_folder,$(1),include,cupti.h))))
is_cuda_root = $(and $(call cuda_folder,$(1),include,cuda.h),$(call cuda_folder,$(1),include,cupti.h), \
	$(call has_header,libclient/adapters/cuda/nvidia.h,$(call cuda_includes,$(1))))

CUDA_ROOT :=
$(foreach root,$(CUDA_ROOTS),$(if $(CUDA_ROOT),,$(if $(call is_cuda_root,$(root)),$(eval CUDA_ROOT := $(abspath $(root))))))

ifneq ($(CUDA_ROOT),)
CUDA_HEADERS := $(call cuda_folder,$(CUDA_ROOT),include,cuda.h)
CUPTI_HEADERS := $(call cuda_folder,$(CUDA_ROOT),include,cupti.h)
CUPTI_SONAME := libcupti.so.$(shell sed -n 's/^.define CUDA_VERSION \([0-9]*\)[0-9][0-9][0-9].*/\1/p' $(CUDA_HEADERS)/cuda.h)
CUDA_FLAGS := $(call cuda_includes,$(CUDA_ROOT)) -Ilibclient/include -I$(BUILD)/cuda
CUDA_TOOLKIT_H := $(BUILD)/cuda/cuda_toolkit.h
CUDA_OBJECTS := $(patsubst %.c,$(BUILD)/client/%.o,$(wildcard libclient/adapters/cuda/*.c))
ADAPTERS += $(BUILD)/libexec/afterlog/libafterlog-cuda.so

DESCRIBE_TOOLKIT := libclient/adapters/cuda/describe-toolkit $(CUDA_HEADERS) $(CUPTI_HEADERS) $(CUPTI_SONAME) \
	'$(call cuda_folder,$(CUDA_ROOT),lib64 lib,$(CUPTI_SONAME))'

# Compared at every make, so that another toolkit rebuilds the adapter.
.PHONY: cuda-toolkit
$(CUDA_TOOLKIT_H): cuda-toolkit
	$(Q)$(DESCRIBE_TOOLKIT) | cmp -s - $@ || { mkdir -p $(@D) && $(DESCRIBE_TOOLKIT) >$@.$$$$ && mv $@.$$$$ $@; }

$(CUDA_OBJECTS): $(BUILD)/client/%.o: %.c $(CUDA_TOOLKIT_H) | needs-client
	$(call say,CC)
	$(Q)$(COMPILE_CLIENT) $(CUDA_FLAGS) -c $< -o $@

$(BUILD)/libexec/afterlog/libafterlog-cuda.so: $(CUDA_OBJECTS) $(addprefix $(BUILD)/client/,libclient/core/imports.o shm/base/clock.o) $(CLIENT_LINK)
	$(call say,LINK)
	$(Q)$(LINK_GPU_ADAPTER) -ldl -o $@

-include $(CUDA_OBJECTS:.o=.d)
endif
