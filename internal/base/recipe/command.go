package recipe

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

const program = "kubemint"

// Generated reports whether kubemint wrote these arguments, in any format.
func Generated(args []string) bool {
	return len(args) > 1 && args[0] == subcommand && strings.HasPrefix(args[1], "--"+formatFlag+"=")
}

// Impersonates reports whether these arguments were written for a kubeconfig that impersonates.
func Impersonates(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--"+impersonationFlag+"=") })
}

// Recognise reports whether an exec plugin's command line is a recipe, whoever wrote it.
func Recognise(command string, args []string, env environ.Environment) bool {
	if len(args) == 0 || args[0] != subcommand {
		return false
	}
	return Generated(args) || strings.TrimSuffix(filepath.Base(command), ".exe") == program || isExecutable(command, env)
}

// Command returns the program that runs recipes. It prefers the bare name,
// which survives upgrades and other machines.
func Command(env environ.Environment) string {
	if env.Executable == "" || isExecutable(program, env) {
		return program
	}
	return env.Executable
}

func isExecutable(command string, env environ.Environment) bool {
	path, err := env.LookPath(command)
	return err == nil && fsutil.Same(path, env.Executable)
}
