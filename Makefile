# The daily chores. `make` lists them.

# Narrows `make test` to the tests whose names contain this.
ONLY ?=
# The scripts for `make sql` and `make bless`.
SLT ?= tests/sql
# The arguments of `make bench`.
BENCH ?= tpch --scale 1

RUFF := target/ci-python/bin/ruff

.PHONY: help check quick test sql bless fmt lint bench ci

help:
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile

check: ## Look for compile errors, in the tests too
	cargo check --workspace --all-targets

quick: ## Build target/quick/skep, which is optimized but compiles sooner than a release
	cargo build --profile quick

test: ## Run the Rust tests, or some: ONLY=joins
	cargo test $(ONLY)

sql: ## Run the SQL scripts once, or some: SLT=tests/sql/joins
	cargo run -- test $(SLT)

bless: ## Write the actual rows into those scripts, and regenerate docs/functions.md
	cargo run -- test --bless $(SLT)
	SKEP_BLESS=1 cargo test --lib the_reference_page

fmt: $(RUFF) ## Format the Rust and the Python
	cargo fmt --all
	$(RUFF) format .

lint: $(RUFF) ## Run clippy and ruff
	cargo clippy --workspace --all-targets --all-features -- --deny warnings
	$(RUFF) check .

bench: ## Time a release build against DuckDB: BENCH="joins --scale 0.1"
	benches/run $(BENCH)

ci: ## Run everything that a change must pass
	.ci/run

$(RUFF):
	python3 -m venv target/ci-python
	target/ci-python/bin/pip install --quiet --requirement .ci/requirements.txt
