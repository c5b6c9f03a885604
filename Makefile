TARGET := $(or $(CARGO_TARGET_DIR),target)
STEPMILL := $(TARGET)/release/stepmill
WITH_STEPMILL := env STEPMILL_BIN=$(STEPMILL) scripts/with-stepmill
DEMO := --rules examples/rules/order-check.yaml -- $(STEPMILL) run order-check --data @examples/order.json --wait
NODE_MODULES := tests/node_modules/.package-lock.json
PYTHON_LINTERS := $(TARGET)/python-linters

.PHONY: build demo demo-kafka producers test lint load-test scale-test servers-start servers-stop

build:
	cargo build --release --locked

demo: build
	@$(WITH_STEPMILL) embedded $(DEMO)

demo-kafka: build
	@scripts/with-servers $(WITH_STEPMILL) cluster $(DEMO)

producers:
	@$(MAKE) --no-print-directory -C examples/producers

# The system tests drive the binary, which `cargo test` does not build.
test: producers $(NODE_MODULES)
	cargo build --workspace --locked
	scripts/with-servers --registry cargo test --workspace --locked --no-fail-fast $(ARGS)

# Building the Java producer is its lint: javac runs with -Xlint:all -Werror.
lint: producers $(NODE_MODULES) $(PYTHON_LINTERS)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	shellcheck scripts/* .ci/run
	npm run --prefix tests lint
	$(PYTHON_LINTERS)/bin/ruff format --no-cache --check examples/workers examples/producers/python
	$(PYTHON_LINTERS)/bin/ruff check --no-cache examples/workers examples/producers/python
	$(PYTHON_LINTERS)/bin/mypy --strict --cache-dir $(PYTHON_LINTERS)/cache \
		--python-executable examples/producers/python/.venv/bin/python examples/workers examples/producers/python
	! gofmt -d examples/producers/go | grep .
	go -C examples/producers/go vet
	mvn --batch-mode --quiet --file examples/producers/java fmt:check

load-test scale-test:
	cargo build --release --locked
	@scripts/with-servers $(WITH_STEPMILL) cluster --allow-egress 127.0.0.1/32 -- $(TARGET)/release/stepmill-$@ $(ARGS)

servers-start:
	@scripts/servers start

servers-stop:
	@scripts/servers stop

$(NODE_MODULES): tests/package.json tests/package-lock.json
	npm ci --prefix tests --no-audit --no-fund

$(PYTHON_LINTERS)/installed: tests/python-linters.txt
	python3 -m venv --clear $(PYTHON_LINTERS)
	$(PYTHON_LINTERS)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
