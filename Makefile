BIN := .venv/bin
INSTALLED := .venv/.installed
TRITON := .venv/.triton

.PHONY: setup demo test test-quick test-slow lint format reference pins wheel

setup: $(INSTALLED)  ## Make .venv from the pinned versions. PYTHON=... chooses the interpreter.

$(INSTALLED): envs/requirements.txt pyproject.toml
	@! test -x $(BIN)/pip || sh workflow/scripts/find_python.sh $(BIN)/python > /dev/null || { echo "Then delete .venv, which has another." >&2; exit 1; }
	@test -x $(BIN)/pip || { python="$$(sh workflow/scripts/find_python.sh "$(PYTHON)")" && "$$python" -m venv .venv; }
	@echo "Installing the pinned packages into .venv; the first time takes a few minutes."
	@sh envs/install.sh $(BIN)/python
	@$(BIN)/python -m pip install -qq --no-deps --no-build-isolation --editable .
	@touch $@

demo: setup  ## Make the demo video and build its avatar.
	$(BIN)/splatar demo

# The CUDA build of torch brings its own Triton. Beside the CPU build, only the tests need one.
$(TRITON): $(INSTALLED)
	@$(BIN)/python -m pip show -qq triton || $(BIN)/python -m pip install -qq --no-deps triton==3.6.0
	@touch $@

test: $(TRITON)  ## Lint, types and tests, side by side: the type checker uses only one core.
	@$(MAKE) --no-print-directory --jobs=2 lint test-quick

test-quick: $(TRITON)
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder

test-slow: $(TRITON)  ## The tests that take minutes, or need Blender, Slurm or downloads.
	$(BIN)/python -m pytest -q -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check --compact-diff Snakefile rules
	$(BIN)/snakemake --lint

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules

reference: setup  ## After changing a setting or a preset: rewrite the schema and docs/configuration.md.
	$(BIN)/python -m splatar.settings.reference

pins:  ## After installing a new dependency into .venv and naming it in pyproject.toml: pin it.
	$(BIN)/python workflow/scripts/pin.py

wheel: setup
	$(BIN)/python -m build --wheel --no-isolation
