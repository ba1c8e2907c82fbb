# Each candidate is run, because pyenv puts names on the path that don't work.
CANDIDATES := $(or $(PYTHON),python3.11 python3.12 python3)
IS_SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 13))
SUPPORTED = $(shell for name in $(CANDIDATES); do \
  $$name -c '$(IS_SUPPORTED)' 2>/dev/null && echo $$name && break; done)
NO_PYTHON := tfsum needs Python 3.11 or 3.12, and tried $(CANDIDATES). Install one of those \
  versions, or name yours, as in make PYTHON=/path/to/python3.12
BIN := .venv/bin
PIP := $(BIN)/python -m pip
INSTALLED := .venv/.installed
EXTRAS := dev$(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo ,gpu)
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder
DEMO := runs/demo

.PHONY: install peers test test-slow lint demo bench gpu-check reference

install: $(INSTALLED)

$(INSTALLED): setup.cfg pyproject.toml
	$(or $(SUPPORTED),$(error $(NO_PYTHON))) -m venv .venv
	$(PIP) install --editable '.[$(EXTRAS)]'
	touch $@

# With SLOW=1 the slow tests run too.
test: $(INSTALLED)
	$(PYTEST) $(if $(SLOW),,-m 'not slow')

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED)
	rm -rf $(DEMO)
	$(BIN)/python -m tfrecords_tools.demo --output_dir $(DEMO)/corpus
	$(BIN)/python -m tfsum.train --flagfile configs/tiny.flags --model_dir $(DEMO)/model \
	  --train_source $(DEMO)/corpus/train.src --train_target $(DEMO)/corpus/train.tgt \
	  --test_source $(DEMO)/corpus/test.src --test_target $(DEMO)/corpus/test.tgt \
	  --data_dir $(DEMO)/data
	$(BIN)/python -m tfsum.summarize --model_dir $(DEMO)/model \
	  --input $(DEMO)/corpus/test.src --output $(DEMO)/summaries.txt
	$(BIN)/python -m tfsum.evaluate --hypotheses $(DEMO)/summaries.txt \
	  --references $(DEMO)/corpus/test.tgt
	$(BIN)/python -m tfsum.export --model_dir $(DEMO)/model --export_dir $(DEMO)/export
	@printf '\nGenerated sentences that the model has not seen, each with its summary:\n\n'
	@paste -d '\n' $(DEMO)/corpus/test.src $(DEMO)/summaries.txt | head -n 10 | sed 'n;s/^/  -> /'

peers: $(INSTALLED)
	$(PIP) install --editable '.[bench]'

# Checks that the peers do the same work, and then times every suite.
bench: peers
	$(BIN)/python -m pytest -m peers
	$(BIN)/python -m tfsum.benchmark

# Compares every model family on the GPU with the CPU, compiled and not, and runs base.flags.
gpu-check: $(INSTALLED)
	$(BIN)/python -m tests.gpu_check gpu

# Writes docs/reference.md from the code.
reference: $(INSTALLED)
	$(BIN)/python -m tests.reference
