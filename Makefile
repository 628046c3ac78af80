VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LAB     := $(CURDIR)/.lab/test/bin
STATIC  := CGO_ENABLED=0 GOFLAGS=-trimpath
# Unoptimised code compiles a third faster. e2e/archive_test.go has the same settings, to share the build cache.
QUICK   := CGO_ENABLED=0 GOGC=400 GOFLAGS="-trimpath '-gcflags=all=-N -l -dwarf=false'"
# The race detector makes gzip so slow that the tests of large states take twice as long.
RACE    := GOFLAGS='-race -vet=off -count=1 -gcflags=all=-dwarf=false -gcflags=compress/flate=-race=false'
ON_NODE := go test -C e2e -tags node -exec '"$(CURDIR)/scripts/node.sh"'

.PHONY: build provider install install-provider openapi demo test node-lab test-node test-cert-manager test-clouds test-arm64 bench soak fuzz lint cross dist generate clean

build:
	$(STATIC) go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/kubemint ./cmd/kubemint

provider:
	$(STATIC) go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ ./cmd/terraform-provider-kubemint

# Both programs go where `go install` puts programs, unless you set BINDIR.
BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)
install: build provider
	install -d "$(BINDIR)"
	install bin/kubemint bin/terraform-provider-kubemint "$(BINDIR)"
	"$(BINDIR)/kubemint" install
	@[ "$$(command -v kubemint)" -ef "$(BINDIR)/kubemint" ] || echo 'To run this kubemint: export PATH="$(BINDIR):$$PATH"'

# Into your own mirror, where Terraform and OpenTofu find it.
install-provider: provider
	bin/terraform-provider-kubemint install

# The provider's built-in kinds, from the lab's API server.
openapi:
	scripts/lab.sh test
	PATH="$(LAB):$$PATH" go run -C e2e ./cmd/lab openapi "$(CURDIR)/internal/serve/apischema/builtin.json.gz"

demo: provider
	scripts/lab.sh demo
	$(STATIC) go build -C e2e -o ../bin/lab ./cmd/lab
	scripts/demo.sh

# The end-to-end tests mostly wait for tokens to expire, so several run at once.
test:
	scripts/lab.sh test
	scripts/debian.sh
	go mod download
	go mod download -C e2e
	go mod download -C e2e/certmanager github.com/cert-manager/cert-manager
	$(RACE) go test -tags keyring ./...
	$(QUICK) go test -count=1 ./internal/serve/sweep
	$(RACE) go test -C e2e -parallel=5 -timeout=45m ./...

# The node has no network beyond itself, so modules are downloaded first.
node-lab:
	scripts/node.sh --check
	scripts/lab.sh test
	scripts/debian.sh
	scripts/lab-node.sh
	go mod download

test-node: node-lab
	$(RACE) $(ON_NODE) -run='^TestNode' -parallel=8 -timeout=15m .

# Too slow for CI: the build takes three minutes, and each round one more.
ROUNDS ?= 10
test-cert-manager: node-lab
	$(QUICK) go build -C e2e/certmanager -ldflags=-s -o "$(CURDIR)/.lab/cert-manager/certmanager" .
	$(ON_NODE) -run='^TestCertManager' -count=1 -v -timeout=60m . -rounds=$(ROUNDS)

# Too slow for CI: the real aws and google providers take seconds to start, and the tests wait for tokens to expire.
test-clouds:
	scripts/lab.sh test
	go test -C e2e -tags clouds -run='^TestCloud' -count=1 -parallel=3 -timeout=30m .

# Needs qemu-aarch64, from Debian's qemu-user. The commands' scripts and the daemon are left out:
# they run the test binary again, which only a kernel set up for qemu can do.
test-arm64:
	CGO_ENABLED=0 GOARCH=arm64 go test -exec qemu-aarch64 -skip TestScripts $$(go list ./... | grep -v /internal/serve/daemon)

bench: node-lab
	go test ./kubeconfig ./internal/base/redact -run='^$$' -bench=.
	status=0; \
	go test -C e2e -run='^$$' -bench=StartUp -benchtime=200x || status=1; \
	go test -C e2e -run='^$$' -bench=Endpoint -benchtime=15x || status=1; \
	go test -C e2e -run='^$$' -bench=Recovery -benchtime=5x || status=1; \
	$(ON_NODE) -run='^$$' -bench=NodeTunnel -benchtime=5x . || status=1; \
	go test -C e2e -run='^$$' -bench=Apply -benchtime=1x -timeout=1h || status=1; \
	go test -C e2e -run='^$$' -bench=Chart -benchtime=1x -timeout=2h || status=1; \
	exit $$status

SEEDS ?= 100
soak: node-lab
	go test -C e2e -run='^$$' -bench=Soak -benchtime=1x -timeout=20m
	go test -C e2e -run='^$$' -bench=Chaos -benchtime=1x -timeout=3h . -seeds=$(SEEDS)
	$(ON_NODE) -run='^$$' -bench=Cancel -benchtime=1x -timeout=1h .

fuzz:
	scripts/fuzz.sh

# With -trimpath, all checkouts would share cached findings, which name the files of the one that was linted first.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.lab/lint
lint:
	scripts/lab.sh test
	$(QUICK) go build ./...
	$(QUICK) go vet ./...
	$(QUICK) go vet -tags manual ./cmd/kubemint
	$(QUICK) go vet -C e2e -tags node,clouds ./...
	$(QUICK) GOOS=darwin GOARCH=arm64 go vet ./...
	$(QUICK) GOOS=windows GOARCH=amd64 go vet ./...
	$(QUICK) $(LAB)/golangci-lint run ./...
	$(QUICK) $(LAB)/golangci-lint run --build-tags manual --disable unused ./cmd/kubemint
	cd e2e && $(QUICK) $(LAB)/golangci-lint run ./...
	$(LAB)/shellcheck .ci/run scripts/*.sh examples/*/*.sh examples/registry/*/*/*.sh
	$(LAB)/actionlint -shellcheck $(LAB)/shellcheck .github/workflows/*.yml
	CHECKPOINT_DISABLE=1 $(LAB)/terraform fmt -check -diff -recursive modules examples

# The archive test builds the other three systems of a release.
cross:
	$(QUICK) GOOS=linux GOARCH=arm64 go build ./cmd/...
	$(QUICK) GOOS=darwin GOARCH=amd64 go build ./cmd/...
	$(QUICK) GOOS=windows GOARCH=arm64 go build ./cmd/...

dist:
	scripts/lab.sh test
	$(LAB)/goreleaser release --snapshot --clean
	$(LAB)/goreleaser release --snapshot --clean --config .goreleaser.provider.yaml

generate:
	go run ./internal/app/generate
	scripts/lab.sh test
	go test -C e2e -run=TestTheRegistryPages . -update

clean:
	rm -rf bin dist .lab
