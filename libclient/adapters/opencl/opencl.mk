# adapters.mk includes this.

OPENCL_OBJECTS := $(patsubst %.c,$(BUILD)/client/%.o,$(wildcard libclient/adapters/opencl/*.c) shm/base/clock.c)
ADAPTERS += $(if $(call has_header,CL/cl_layer.h),$(BUILD)/libexec/afterlog/libafterlog-opencl.so)

$(BUILD)/libexec/afterlog/libafterlog-opencl.so: $(OPENCL_OBJECTS) $(CLIENT_LINK)
	$(call say,LINK)
	$(Q)$(LINK_GPU_ADAPTER) -o $@

-include $(OPENCL_OBJECTS:.o=.d)
