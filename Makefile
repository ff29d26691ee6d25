PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# uv installs no bytecode, and without any, each process would take seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-all lint bench peers lock redis

install: .venv/installed redis

demo: install
	$(BIN)/cabinet demo

test: lint redis
	$(PYTEST) -m "not long"

test-all: lint redis
	$(PYTEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# VISITS names folders of labelled real visits, to time beside the simulated ones.
bench: peers redis
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed $(VISITS)
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.interfaces

# What the benchmarks compare with. It borrows .venv's packages, and adds nothing to them.
peers: .venv-peer/installed

.venv-peer/installed: .venv/installed-dev
	$(PYTHON) -m venv .venv-peer
	realpath .venv/lib/*/site-packages > $$(realpath .venv-peer/lib/*/site-packages)/base.pth
	.venv-peer/bin/pip install --quiet anomalib trackers ultralytics
	.venv-peer/bin/pip uninstall --quiet --yes opencv-python
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable '.[dev]'
	touch $@ .venv/installed

redis:
	@command -v redis-server >/dev/null || if command -v apt-get >/dev/null; \
	then $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq redis-server; \
	else brew install redis; fi

# Pins the newest versions that pyproject.toml allows.
lock:
	rm -rf build/lock && $(PYTHON) -m venv build/lock
	build/lock/bin/pip install --quiet --editable '.[dev]'
	build/lock/bin/pip freeze --exclude-editable > requirements.lock

# The secrets for docker-compose.yml.
.env:
	umask 077 && for name in CABINET_OPERATOR_KEY CABINET_READ_ONLY_KEY POSTGRES_PASSWORD \
	REDIS_PASSWORD GRAFANA_PASSWORD; do \
	echo "$$name=$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; done > $@
