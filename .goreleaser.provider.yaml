# The provider's files, under the names that the Terraform and OpenTofu registries expect.
version: 2
project_name: terraform-provider-kubemint
dist: dist/provider

builds:
  - main: ./cmd/terraform-provider-kubemint
    binary: "{{ .ProjectName }}_v{{ .Version }}"
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post: sh -c 'cat cmd/{{ .ProjectName }}/manifest.json >dist/provider/{{ .ProjectName }}_{{ .Version }}_manifest.json'

archives:
  - formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [docs/provider.md]

checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  extra_files:
    - glob: dist/provider/*_manifest.json

release:
  draft: true
  use_existing_draft: true
  name_template: "{{ .Tag }}"
  extra_files:
    - glob: dist/provider/*_manifest.json
