PKGS     ?= ./...
FUZZTIME ?= 20s
VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# The linter is built outside go.mod, once for all clones.
GOLANGCI_VERSION := v2.15.0
TOOLS    := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/barid
GOLANGCI := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

# Checks and tests share these flags, and so one build of the dependencies. SQLite's own code keeps its
# memory where the race detector does not look, and instrumented it is slow enough to time publishes out.
RACE := GOFLAGS='$(GOFLAGS) -race -gcflags=modernc.org/sqlite/lib=-race=false -gcflags=modernc.org/libc=-race=false'

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BUILD     := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.buildVersion=$(VERSION)'

.PHONY: help build deps test lint soak bench fuzz dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  %-6s %s\n", $$1, $$2 }' Makefile

build: ## Build ./barid
	$(BUILD) -o barid ./cmd/barid

deps: ## Install the servers and tools that the tests need
	@.ci/deps

# One package at a time: each starts servers of its own, and they would starve one another.
# No cached results: many tests build barid themselves, so Go cannot see that it has changed.
test: deps ## Run the tests with the race detector; PKGS=./store/... narrows them
	$(RACE) go build $(PKGS)
	$(RACE) go test -vet=off -count 1 -p 1 -timeout 20m $(PKGS)

lint: $(GOLANGCI) ## Run go vet and golangci-lint on the code and its tests; PKGS narrows them
	$(RACE) go vet -tags soak $(PKGS)
	$(RACE) $(GOLANGCI) run $(PKGS)

soak: deps ## Run the long fault tests
	go test -tags soak -timeout 0 -count 1 -v ./e2e/faults/...

bench: deps ## Run the benchmark; ARGS passes it flags
	go run ./bench $(ARGS)

fuzz: ## Run each fuzz target for FUZZTIME
	@set -e; for dir in $$(go list -f '{{.Dir}}' $(PKGS)); do \
		for target in $$(grep -sho '^func Fuzz[A-Za-z0-9_]*' $$dir/*_test.go | cut -c6-); do \
			echo "$$dir: $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$dir; \
		done; \
	done

dist: ## Build release archives and their checksums in dist/
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=barid_$(VERSION)_$${os}_$$arch; \
		echo dist/$$name.tar.gz; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/$$name/barid ./cmd/barid; \
		cp -R README.md CHANGELOG.md $(wildcard LICENSE*) docs dist/$$name; \
		mkdir dist/$$name/configs; cp configs/*.yaml configs/*.json dist/$$name/configs; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz > SHA256SUMS

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
