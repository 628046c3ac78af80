VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LAB     := $(CURDIR)/.lab/test/bin
# The release's settings, so that vet, the linter and goreleaser share one build cache.
STATIC  := CGO_ENABLED=0 GOFLAGS=-trimpath

.PHONY: build demo test bench soak fuzz lint dist generate clean

build:
	$(STATIC) go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/kubemint ./cmd/kubemint

demo: build
	scripts/lab.sh demo
	$(STATIC) go build -C e2e -o ../bin/lab ./cmd/lab
	scripts/demo.sh

# The end-to-end tests mostly wait for tokens to expire, so several run at once.
test:
	scripts/lab.sh test
	scripts/keyring.sh
	go mod download
	go test -race -count=1 ./...
	go test -C e2e -race -count=1 -parallel=5 -timeout=20m ./...

bench:
	scripts/lab.sh test
	scripts/keyring.sh
	go test -C e2e -run='^$$' -bench=StartUp -benchtime=200x
	go test ./kubeconfig -run='^$$' -bench=.
	go test -C e2e -run='^$$' -bench='Tunnel|Recovery' -benchtime=5x

soak:
	scripts/lab.sh test
	go test -C e2e -run='^$$' -bench=Soak -benchtime=1x -timeout=20m

fuzz:
	scripts/fuzz.sh

lint:
	scripts/lab.sh test
	$(STATIC) go build ./...
	$(STATIC) go vet ./...
	$(STATIC) go vet -tags manual ./cmd/kubemint
	$(STATIC) go vet -C e2e ./...
	$(STATIC) GOOS=darwin go vet ./...
	$(STATIC) GOOS=windows go vet ./...
	$(STATIC) $(LAB)/golangci-lint run ./...
	$(STATIC) $(LAB)/golangci-lint run --build-tags manual --disable unused ./cmd/kubemint
	cd e2e && $(STATIC) $(LAB)/golangci-lint run ./...
	$(LAB)/shellcheck .ci/run scripts/*.sh examples/*/*.sh
	$(LAB)/actionlint -shellcheck $(LAB)/shellcheck .github/workflows/*.yml
	CHECKPOINT_DISABLE=1 $(LAB)/terraform fmt -check -diff -recursive modules examples

dist:
	scripts/lab.sh test
	$(LAB)/goreleaser release --snapshot --clean

generate:
	go run ./internal/generate

clean:
	rm -rf bin dist .lab
