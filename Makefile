# Every target sets up what it needs in .venv, given only Python 3.11 or newer.

SYSTEM_PYTHON ?= python3
PYTHON := .venv/bin/python

# A clang whose IR enzympy reads. Without one, that of PyPI's ziglang is installed.
CLANG ?= $(shell for name in $(addprefix clang-,22 21 20 19 18 17 16 15) clang; do \
	$$name -dM -E -x c /dev/null 2>/dev/null | grep -Eq '__clang_major__ (1[5-9]|2[0-2])$$' && echo $$name && break; done)
CLANG := $(CLANG)
ifeq ($(CLANG),)
CLANG := $(PYTHON) -m ziglang cc -g0 -Qunused-arguments
NEEDS_CLANG := .venv/.has-clang
endif

.PHONY: demo test lint bench fuzz fuzz-kernels bytecode clean

demo: .venv/.installed $(NEEDS_CLANG)
	@mkdir -p build
	$(CLANG) -O2 -S -emit-llvm examples/projectile.c -o build/projectile.ll
	.venv/bin/enzympy -enzyme build/projectile.ll -run

test: .venv/.has-test bytecode $(NEEDS_CLANG)
	$(PYTHON) -m pytest -n auto $(ARGS)

lint: .venv/.has-lint
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

bench: .venv/.has-plot bytecode $(NEEDS_CLANG)
	$(PYTHON) benchmarks/run.py $(ARGS)

fuzz: .venv/.has-test bytecode $(NEEDS_CLANG)
	$(PYTHON) tests/random/fuzz.py $(ARGS)

fuzz-kernels: .venv/.has-test bytecode $(NEEDS_CLANG)
	$(PYTHON) tests/random/kernels.py $(ARGS)

# Where Python is told not to write it, each of thousands of runs would compile the source again.
bytecode: .venv/.installed
	$(PYTHON) -m compileall -q enzympy enzympy/passes/

clean:
	rm -rf .venv build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache

.venv/.installed: pyproject.toml
	test -x $(PYTHON) || $(SYSTEM_PYTHON) -m venv .venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.has-%: .venv/.installed
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
