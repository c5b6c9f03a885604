# Builds each program when its sources have changed. The project's `make test` and `make lint` call this.

.PHONY: all java go python node

all: java go python node
java: java/target/start-rule.jar
go: go/start-rule
python: python/.venv/installed
node: node/node_modules/.package-lock.json

require = @command -v $(1) >/dev/null || { echo "$(1) is missing: install $(2)" >&2; exit 1; }

java/target/start-rule.jar: java/pom.xml $(wildcard java/src/main/*/*)
	$(call require,javac,JDK 17 or later)
	$(call require,mvn,Maven)
	rm -rf java/target
	mvn --batch-mode --quiet --file java package

go/start-rule: go/main.go go/go.mod go/go.sum
	$(call require,go,Go 1.26 or later)
	go -C go build

python/.venv/installed: python/requirements.txt
	$(call require,python3,Python 3.11 or later)
	python3 -m venv --clear python/.venv
	python/.venv/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

node/node_modules/.package-lock.json: node/package.json node/package-lock.json
	$(call require,npm,Node.js 20 or later and npm)
	npm ci --prefix node --no-audit --no-fund
