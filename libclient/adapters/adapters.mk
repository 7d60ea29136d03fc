# The adapters that are built only where their headers are found. The top Makefile includes this.

# An MPI is known by its compiler wrapper. The first of each kind counts.
MPICC ?= mpicc mpicc.openmpi mpicc.mpich
mpi_includes = $(filter -I%,$(shell $(1) -show 2>/dev/null))
mpi_kind = $(shell printf '\043include <mpi.h>\n\043if OPEN_MPI\nkind openmpi\n\043elif MPICH\nkind mpich\n\043endif\n' | \
	$(CC) $(1) -E -P -x c - 2>/dev/null | sed -n 's/^kind //p')
find_mpi = $(if $(1),$(foreach kind,$(call mpi_kind,$(1)),$(if $(filter $(kind),$(MPI_KINDS)),, \
	$(eval MPI_KINDS += $(kind))$(eval MPI_INCLUDES_$(kind) := $(patsubst -I%,-isystem %,$(1))))))
MPI_KINDS :=
$(foreach wrapper,$(MPICC),$(call find_mpi,$(call mpi_includes,$(wrapper))))

MPI_OBJECTS := $(addprefix $(BUILD)/client/,libclient/adapters/mpi/calls.o libclient/adapters/mpi/communicators.o shm/base/clock.o)
ADAPTERS := $(MPI_KINDS:%=$(BUILD)/libexec/afterlog/libafterlog-mpi-%.so)
LINK_ADAPTER = $(CC) -pthread $(CFLAGS) $(CLIENT_SANITIZE) $(LDFLAGS) -shared -Wl,-z,nodelete,-z,now,--as-needed

$(BUILD)/client/mpi-%.o: libclient/adapters/mpi/library.c | needs-client
	$(call say,CC)
	$(Q)$(COMPILE_CLIENT) $(MPI_INCLUDES_$*) -c $< -o $@

$(BUILD)/libexec/afterlog/libafterlog-mpi-%.so: $(BUILD)/client/mpi-%.o $(MPI_OBJECTS)
	$(call say,LINK)
	$(Q)$(LINK_ADAPTER) $^ -ldl -o $@

# A GPU's runtime loads these. They find the library beside themselves, unless the process has it.
CLIENT_LINK := $(BUILD)/libexec/afterlog/$(SONAME)
LINK_GPU_ADAPTER = $(LINK_ADAPTER) $(filter %.o,$^) -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN' -lafterlog

$(CLIENT_LINK): $(BUILD)/lib/libafterlog.so
	$(call say,LINK)
	$(Q)ln -sfr $(BUILD)/lib/$(SONAME) $@

has_header = $(shell $(CC) $(CPPFLAGS) $(2) -include $(1) -E -x c /dev/null >/dev/null 2>&1 && echo yes)

-include libclient/adapters/opencl/opencl.mk libclient/adapters/cuda/cuda.mk

all: $(ADAPTERS) $(CLIENT_LINK)

-include $(wildcard $(BUILD)/client/mpi-*.d $(BUILD)/client/libclient/adapters/mpi/*.d)
