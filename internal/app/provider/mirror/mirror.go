// Package mirror installs the provider where Terraform and OpenTofu look for providers that no registry has.
package mirror

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// Program is how the name of the provider's file starts.
const Program = "terraform-provider-kubemint"

// Dir returns the absolute path of the mirror that was named, or else of the user's own.
// Both engines read that one, unless a CLI configuration has a provider_installation block.
func Dir(named string) (string, error) {
	if named != "" {
		return filepath.Abs(named)
	}
	if runtime.GOOS == "windows" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "terraform.d", "plugins"), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".terraform.d", "plugins"), err
}

// Install copies executable into the mirror at dir, once for each engine's registry, and returns the copies' paths.
func Install(executable, version, dir string) ([]string, error) {
	program, err := os.ReadFile(executable)
	if err != nil {
		return nil, err
	}
	version = releaseNumber(version)
	name := Program + "_v" + version
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	var paths []string
	for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		path := filepath.Join(dir, registry, "kubemint", "kubemint", version, runtime.GOOS+"_"+runtime.GOARCH, name)
		err := replace(path, program)
		if err != nil {
			return nil, diagnose.Failure("cannot install the provider: %w", err).Fix("Name a folder that you can write with --dir.")
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// releaseNumber drops a version's suffix: the engines choose a pre-release only if a constraint names it exactly, and never 0.0.0.
func releaseNumber(version string) string {
	match := regexp.MustCompile(`^v?(\d+\.\d+\.\d+)`).FindStringSubmatch(version)
	if match == nil || match[1] == "0.0.0" {
		return "0.0.1"
	}
	return match[1]
}

// replace renames a new file into place, since the old one may be running.
func replace(path string, program []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".install-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(program)
	err = errors.Join(err, file.Chmod(0o755), file.Close())
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
