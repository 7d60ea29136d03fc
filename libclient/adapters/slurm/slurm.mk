# The plugin for Slurm, where its header is. It loads only into the release of Slurm that has it.

ifneq ($(call has_header,slurm/spank.h),)
SLURM_PLUGIN := $(BUILD)/libexec/afterlog/afterlog-spank.so
ADAPTERS += $(SLURM_PLUGIN)

$(SLURM_PLUGIN): $(call objects_of,slurm) $(addprefix $(BUILD)/client/shm/,format/message.o base/text.o base/clock.o job/environment.o)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete,--as-needed $^ -ldl -o $@

-include $(patsubst %.o,%.d,$(call objects_of,slurm))
endif
