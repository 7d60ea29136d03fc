# Real jobs on a three-node Slurm; see tests/corpus/README.md. tests.mk includes this.

.PHONY: corpus corpus-fixtures test-corpus test-cluster corpus-programs

CORPUS_SOURCES := tests/corpus/programs
CORPUS_PROGRAMS := $(addprefix $(BUILD)/corpus/,heat-openmpi heat-mpich guarded-openmpi guarded-mpich ring-openmpi ring-mpich waves-openmpi waves-mpich librestart.so)
# The cluster has the sources in /job. The table names lines in them, so the flags are fixed.
CORPUS_FLAGS := -O0 -g -ffile-prefix-map=$(realpath $(CORPUS_SOURCES))=/job
IN_CORPUS_SOURCES := cd -P $(CORPUS_SOURCES) &&

$(BUILD)/corpus/librestart.so: CORPUS_FLAGS += -DOLD
$(BUILD)/corpus/librestart.so $(BUILD)/corpus/new/librestart.so: $(addprefix $(CORPUS_SOURCES)/,restart.c restart.h)
	$(call say,CC)
	$(Q)$(IN_CORPUS_SOURCES) $(CC) $(WARNINGS) $(CORPUS_FLAGS) -shared -fPIC restart.c -o $(abspath $@)

$(BUILD)/corpus/heat-%: $(CORPUS_SOURCES)/heat.c $(BUILD)/corpus/new/librestart.so
	$(call say,CC)
	$(Q)$(IN_CORPUS_SOURCES) mpicc.$* $(WARNINGS) $(CORPUS_FLAGS) heat.c -L$(abspath $(@D))/new -lrestart \
		-Wl,-z,lazy,-rpath,/job -o $(abspath $@)

$(BUILD)/corpus/guarded-%: $(CORPUS_SOURCES)/guarded.c
	$(call say,CC)
	$(Q)$(IN_CORPUS_SOURCES) mpicc.$* $(WARNINGS) $(CORPUS_FLAGS) guarded.c -o $(abspath $@)

$(BUILD)/corpus/ring-%: $(CORPUS_SOURCES)/ring.c
	$(call say,CC)
	$(Q)$(IN_CORPUS_SOURCES) mpicc.$* $(WARNINGS) $(CORPUS_FLAGS) ring.c -o $(abspath $@)

$(BUILD)/corpus/waves-%: $(CORPUS_SOURCES)/waves.f90
	$(call say,FC)
	$(Q)$(IN_CORPUS_SOURCES) mpif90.$* $(CORPUS_FLAGS) -fcheck=bounds -ffpe-trap=zero waves.f90 -o $(abspath $@)

corpus-programs: $(if $(filter $(TORCH_FROM_CONDA),$(TORCH)),$(TORCH)/.made)
	@$(NEEDS) install client build test mpi slurm corpus
	+@$(SUBMAKE) all $(CORPUS_PROGRAMS)

corpus-fixtures: CORPUS_OPTIONS += --fixtures tests/fixtures/jobs
corpus corpus-fixtures: corpus-programs
	@tests/corpus/run --build $(BUILD) $(TORCH:%=--torch %) --only '$(value ONLY)' $(CORPUS_OUTPUT:%=--output %) $(CORPUS_OPTIONS)

test-corpus: corpus-programs
	+@$(SUBMAKE) $(BUILD)/tests/test_corpus
	@TEST_TORCH=$(abspath $(TORCH)) tests/run $(BUILD)/tests/test_corpus

test-cluster: corpus-programs
	+@$(SUBMAKE) $(BUILD)/tests/test_cluster
	@tests/run $(BUILD)/tests/test_cluster
