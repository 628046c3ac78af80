VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
BUILD   := CGO_ENABLED=0 go build -trimpath
LAB     := .lab/test/bin

.PHONY: build demo test bench lint generate clean

build:
	$(BUILD) -ldflags '-s -w -X main.version=$(VERSION)' -o bin/kubemint ./cmd/kubemint

demo: build
	scripts/lab.sh demo
	cd e2e && $(BUILD) -o ../bin/lab ./cmd/lab
	scripts/demo.sh

# The end-to-end tests mostly wait for tokens to expire, so several run at once.
test:
	scripts/lab.sh test
	scripts/keyring.sh
	go test -race -count=1 ./...
	go test -C e2e -race -count=1 -parallel=4 -timeout=20m ./...

bench:
	scripts/lab.sh test
	go test -C e2e -run='^$$' -bench='Tunnel|Recovery' -benchtime=5x
	go test -C e2e -run='^$$' -bench=CacheHit

lint:
	scripts/lab.sh test
	go build ./...
	go vet ./...
	go vet -C e2e ./...
	GOOS=darwin go vet ./...
	GOOS=windows go vet ./...
	$(LAB)/golangci-lint run ./...
	cd e2e && ../$(LAB)/golangci-lint run ./...
	$(LAB)/shellcheck .ci/run scripts/*.sh examples/*/*.sh
	CHECKPOINT_DISABLE=1 $(LAB)/terraform fmt -check -diff -recursive modules examples

generate:
	go run ./internal/generate

clean:
	rm -rf bin .lab
