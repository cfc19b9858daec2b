# Each target installs what it needs first. Tools that are not system packages go into .tools/.
export PATH := $(CURDIR)/.tools/bin:$(PATH)
BIN := .venv/bin

.PHONY: demo install quick test test-vm lint bench chaos night mutants reference environment harnesses history system

demo: environment
	@$(BIN)/mosaic demo

install: system
	uv tool install --force --reinstall --compile-bytecode .

quick: environment
	$(BIN)/pytest --numprocesses 2 tests/unit

# Tests wait a good deal, so two cores keep four workers going. Each takes whole files, whose tests may share a set-up.
test: environment harnesses history
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

test-vm: system
	tests/soak/vm/run

lint: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: environment harnesses
	@.ci/install-peers
	$(BIN)/python -m tests.soak.benchmarks

chaos: environment
	$(BIN)/python -m tests.soak.chaos

night: environment harnesses
	@$(BIN)/python -m tests.soak.run_night $(NIGHT)

mutants: environment
	rm -rf mutants
	$(BIN)/mutmut run
	$(BIN)/mutmut results

reference: environment
	$(BIN)/python -m reference

environment: system
	@[ -d .venv ] || echo "Installing the Python environment into .venv"
	@uv sync --quiet --locked --all-extras --compile-bytecode

harnesses: system
	@.ci/install-harnesses

# A test installs the last release, which a shallow clone lacks.
history:
	@git cat-file -e 0453440 2>/dev/null || git fetch --quiet --unshallow || true

system:
	@.ci/install-system
