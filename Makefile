PYTHON ?= python3
CORES ?= 8
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: all test lint format benchmark

all: .venv/installed
	.venv/bin/snakemake --cores $(CORES) all

test: .venv/installed
	.venv/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	.venv/bin/snakefmt --check Snakefile workflow
	.venv/bin/snakemake --lint

format: .venv/installed
	.venv/bin/ruff check --fix .
	.venv/bin/ruff format .
	.venv/bin/snakefmt Snakefile workflow
	.venv/bin/python docs/make_api.py > docs/api.md
	.venv/bin/python -m banditcert.experiments.schema > workflow/schemas/config.schema.yaml

benchmark: .venv/installed
	.venv/bin/python benchmarks/training.py
	.venv/bin/python benchmarks/large_logs.py
	.venv/bin/python benchmarks/items.py
	.venv/bin/python benchmarks/online.py
	.venv/bin/python benchmarks/serving.py

.venv/installed: pyproject.toml envs/constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint envs/constraints.txt --editable ".[dev]"
	touch $@
