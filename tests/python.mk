# The newest CPython, and the linters of the Python package. tests.mk includes this.

.PHONY: test-python lint-python

CONDA := $(abspath $(BUILD))/conda
PYTHON_PACKAGE := libclient/adapters/python

$(CONDA)/.made:
	@echo 'Installing the newest CPython and ruff from conda-forge into $(CONDA)' >&2
	@mkdir -p $(BUILD)
	@flock $(CONDA).lock sh -c 'test -e $@ || { rm -rf $(CONDA) && micromamba create --quiet --yes \
		--root-prefix $(CONDA).cache --prefix $(CONDA) --override-channels --channel conda-forge \
		python pip setuptools wheel ruff >&2 && touch $@; }'

ifneq ($(shell command -v micromamba),)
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

lint-python:
	@$(NEEDS) install lint
	@mypy --no-error-summary --cache-dir $(BUILD)/mypy --config-file $(PYTHON_PACKAGE)/pyproject.toml \
		$(PYTHON_PACKAGE)/afterlog
	@$(if $(RUFF),for verb in check 'format --diff'; do $(RUFF) $$verb --quiet --no-cache \
		--config $(PYTHON_PACKAGE)/pyproject.toml $(PYTHON_PACKAGE) tests/programs/python || exit; done, \
		echo 'ruff skipped: neither it nor micromamba is installed')
