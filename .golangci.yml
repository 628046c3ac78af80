version: "2"
run:
  build-tags: [keyring, node]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    lll:
      line-length: 140
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A test's commands and connections end with the test binary's own deadline.
      - path: _test\.go
        linters: [noctx]
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
