# The adapters that are libraries of their own. The top Makefile includes this.

LINK_ADAPTER = $(CC) -pthread $(CFLAGS) $(CLIENT_SANITIZE) $(LDFLAGS) -shared -Wl,-z,nodelete,-z,now,--as-needed

# The recorders of collectives need no header of their library.
objects_of = $(patsubst %.c,$(BUILD)/client/%.o,$(wildcard $(1:%=libclient/adapters/%/*.c)))
MPI_ADAPTER := $(BUILD)/libexec/afterlog/libafterlog-mpi.so
NCCL_ADAPTER := $(BUILD)/libexec/afterlog/libafterlog-nccl.so
ADAPTERS := $(MPI_ADAPTER) $(NCCL_ADAPTER)

$(MPI_ADAPTER): $(call objects_of,mpi recorder) $(BUILD)/client/libclient/core/imports.o libclient/adapters/mpi/exports.map
$(MPI_ADAPTER): ADAPTER_FLAGS := -Wl,--version-script=libclient/adapters/mpi/exports.map
$(NCCL_ADAPTER): $(call objects_of,nccl recorder)
$(MPI_ADAPTER) $(NCCL_ADAPTER): $(BUILD)/client/shm/base/clock.o
	$(call say,LINK)
	$(Q)$(LINK_ADAPTER) $(ADAPTER_FLAGS) $(filter %.o,$^) -ldl -o $@

# A GPU's runtime loads these. They find the library beside themselves, unless the process has it.
CLIENT_LINK := $(BUILD)/libexec/afterlog/$(SONAME)
LINK_GPU_ADAPTER = $(LINK_ADAPTER) $(filter %.o,$^) -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN' -lafterlog

$(CLIENT_LINK): $(BUILD)/lib/libafterlog.so
	$(call say,LINK)
	$(Q)ln -sfr $(BUILD)/lib/$(SONAME) $@

has_header = $(shell $(CC) $(CPPFLAGS) $(2) -include $(1) -E -x c /dev/null >/dev/null 2>&1 && echo yes)

-include libclient/adapters/opencl/opencl.mk libclient/adapters/cuda/cuda.mk libclient/adapters/slurm/slurm.mk

all: $(ADAPTERS) $(CLIENT_LINK)

-include $(patsubst %.o,%.d,$(call objects_of,mpi nccl))
