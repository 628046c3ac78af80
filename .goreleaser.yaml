version: 2
project_name: kubemint

before:
  hooks:
    - scripts/extras.sh

builds:
  - &build
    main: ./cmd/kubemint
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  # `kubemint install` needs the provider beside it.
  - <<: *build
    id: provider
    main: ./cmd/terraform-provider-kubemint
    binary: terraform-provider-kubemint

archives:
  - wrap_in_directory: true
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/*.md
      - docs/guides/*.md
      - docs/registry/**/*.md
      # By name, to leave out what a run of Terraform has put there.
      - modules/*/*.tf
      - modules/*/README.md
      - modules/*/empty.kubeconfig
      - src: bin/extras/completions/*
        dst: completions
        strip_parent: true
      - src: bin/extras/man/*
        dst: man/man1
        strip_parent: true

checksum:
  name_template: checksums.txt

release:
  draft: true
