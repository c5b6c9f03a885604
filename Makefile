TARGET := $(or $(CARGO_TARGET_DIR),target)
STEPMILL := $(TARGET)/release/stepmill
WITH_STEPMILL := env STEPMILL_BIN=$(STEPMILL) scripts/with-stepmill
DEMO := --rules examples/rules/order-check.yaml -- $(STEPMILL) run order-check --data @examples/order.json --wait
NODE_MODULES := tests/node_modules/.package-lock.json

.PHONY: build demo demo-kafka test lint load-test servers-start servers-stop

build:
	cargo build --release --locked

demo: build
	@$(WITH_STEPMILL) embedded $(DEMO)

demo-kafka: build
	@scripts/with-servers $(WITH_STEPMILL) cluster $(DEMO)

# The system tests drive the binary, which `cargo test` does not build.
test: $(NODE_MODULES)
	cargo build --workspace --locked
	scripts/with-servers cargo test --workspace --locked --no-fail-fast $(ARGS)

lint: $(NODE_MODULES)
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	shellcheck scripts/* .ci/run
	npm run --prefix tests lint

load-test:
	cargo build --release --locked -p stepmill -p stepmill-load-tests
	@scripts/with-servers $(WITH_STEPMILL) cluster --allow-egress 127.0.0.1/32 -- sh -c \
		'exec "$$@" --server "$$STEPMILL_SERVER" --kafka "$$STEPMILL_KAFKA" --namespace "$$STEPMILL_NAMESPACE"' \
		sh $(TARGET)/release/stepmill-load-test $(ARGS)

servers-start:
	@scripts/servers start

servers-stop:
	@scripts/servers stop

$(NODE_MODULES): tests/package.json tests/package-lock.json
	npm ci --prefix tests --no-audit --no-fund
