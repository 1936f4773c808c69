PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
SPEECH ?= ../shared/speech
BIN := $(VENV)/bin
MODELS := src/timbrel/models
SPLIT := build/split
CALIBRATION := $(SPEECH)/dev $(SPLIT)/cohort-en $(SPLIT)/cohort-other $(SPLIT)/cohort-zh
CAMPPLUS := build/campplus.onnx
PARTS ?= speed limits commands service galleries
PAPERS := eigenspace mar gmm hmm mar+hmm

.PHONY: demo test lint installs bench accuracy detector network calibration

demo: $(VENV)/.core
	@PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

test: $(VENV)/.dev $(CAMPPLUS)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 tests/with_postgres.sh $(BIN)/pytest -n auto --maxprocesses 4

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

installs: $(VENV)/.dev
	tests/installs.sh $(abspath $(BIN))/python

bench: $(VENV)/.bench $(CAMPPLUS)
	for part in $(PARTS); do \
		TIMBREL_CAMPPLUS=$(CAMPPLUS) $(BIN)/python benchmarks/$$part.py $(SPEECH) || exit; \
	done

accuracy: $(VENV)/.bench $(SPLIT) $(CAMPPLUS)
	$(BIN)/python benchmarks/accuracy.py $(SPEECH) $(SPLIT) timbrel mar eigenspace
	TIMBREL_CAMPPLUS=$(CAMPPLUS) $(BIN)/python benchmarks/pretrained.py $(SPEECH) $(SPLIT)
	TIMBREL_CAMPPLUS=$(CAMPPLUS) $(BIN)/python benchmarks/following.py $(SPEECH) $(SPLIT)

# These three remake the bundled models, in this order.
detector: $(VENV)/.dev $(SPLIT)
	$(BIN)/python recipes/detector.py $(SPLIT) $(SPEECH)/rooms $(MODELS)/detector.onnx

network: $(VENV)/.dev $(SPLIT)
	$(BIN)/timbrel train $(SPLIT)/train -o build/timbrel.timbrel --steps 16000 --no-hold-out \
		--noise $(SPLIT)/noise --rooms $(SPEECH)/rooms
	cp build/timbrel.timbrel $(MODELS)

calibration: $(VENV)/.core $(SPLIT) $(CAMPPLUS)
	for system in timbrel $(PAPERS); do \
		$(BIN)/timbrel calibrate $(CALIBRATION) --system $$system -o $(MODELS)/$$system.timbrel || exit; \
	done
	$(BIN)/python recipes/campplus.py $(CAMPPLUS) $(CALIBRATION)
	chmod a+r $(MODELS)/*

$(SPLIT):
	$(PYTHON) recipes/split.py $(SPEECH) $@

$(CAMPPLUS): | $(VENV)/.dev
	$(BIN)/python recipes/campplus_onnx.py $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ $(VENV)/.core
