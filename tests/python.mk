# The newest CPython, PyTorch, and the linters of the Python package. tests.mk includes this.

.PHONY: test-python test-torch lint-python

CONDA := $(abspath $(BUILD))/conda
PYTHON_PACKAGE := libclient/adapters/python
TORCH_FROM_CONDA := $(abspath $(BUILD))/torch
OLD_TORCH_FROM_CONDA := $(abspath $(BUILD))/old-torch

$(CONDA)/.made: CONDA_PACKAGES := python pip setuptools wheel ruff
$(TORCH_FROM_CONDA)/.made: CONDA_PACKAGES := pytorch-cpu=2.14.1 numpy
$(OLD_TORCH_FROM_CONDA)/.made: CONDA_PACKAGES := pytorch-cpu=2.9.1 numpy
$(CONDA)/.made $(TORCH_FROM_CONDA)/.made $(OLD_TORCH_FROM_CONDA)/.made:
	@echo 'Installing $(CONDA_PACKAGES) from conda-forge into $(@D)' >&2
	@mkdir -p $(BUILD)
	@flock $(CONDA).lock sh -c 'test -e $@ || { rm -rf $(@D) && micromamba create --quiet --yes \
		--root-prefix $(CONDA).cache --prefix $(@D) --override-channels --channel conda-forge \
		$(CONDA_PACKAGES) >&2 && touch $@; }'

ifneq ($(shell command -v micromamba),)
# `make TORCH=FOLDER` uses an environment that is already there, and `TORCH=` none.
TORCH ?= $(TORCH_FROM_CONDA)
OLD_TORCH ?= $(if $(TORCH),$(OLD_TORCH_FROM_CONDA))

test-python: $(CONDA)/.made
	@$(NEEDS) install client build test
	+@$(SUBMAKE) all $(BUILD)/tests/test_python
	@TEST_PYTHON=$(CONDA)/bin/python3 tests/run $(BUILD)/tests/test_python

lint-python: $(CONDA)/.made
RUFF := $(CONDA)/bin/ruff
else
test-python:
	@echo 'test-python skipped: micromamba is needed, to get the newest CPython'

RUFF := $(shell command -v ruff)
endif

test-torch: $(addsuffix /.made,$(filter $(TORCH_FROM_CONDA) $(OLD_TORCH_FROM_CONDA),$(TORCH) $(OLD_TORCH)))
	@$(NEEDS) install client build test
	+@$(SUBMAKE) all $(BUILD)/tests/test_torch_calls
	@TEST_TORCHES=$(abspath $(TORCH))$(addprefix :,$(abspath $(OLD_TORCH))) tests/run $(BUILD)/tests/test_torch_calls

lint-python:
	@$(NEEDS) install lint
	@mypy --no-error-summary --cache-dir $(BUILD)/mypy --config-file $(PYTHON_PACKAGE)/pyproject.toml \
		$(PYTHON_PACKAGE)/afterlog
	@$(if $(RUFF),for verb in check 'format --diff'; do $(RUFF) $$verb --quiet --no-cache \
		--config $(PYTHON_PACKAGE)/pyproject.toml $(PYTHON_PACKAGE) tests/programs/python \
		tests/gpu tests/bench tests/corpus tests/corpus/run || exit; done, \
		echo 'ruff skipped: neither it nor micromamba is installed')
