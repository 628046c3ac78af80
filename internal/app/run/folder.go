package run

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/redact"
)

const (
	// Terragrunt downloads the unit's source before it answers.
	terragruntTimeout = 5 * time.Minute

	useShim = "Set TG_TF_PATH to a script that runs the engine under `kubemint run --plan`."
)

// RootModule returns the folder in which command will run Terraform or OpenTofu.
func RootModule(ctx context.Context, command []string, env environ.Environment) (string, error) {
	if program(command) == "terragrunt" {
		return terragruntFolder(ctx, command, env)
	}
	for _, arg := range command {
		dir, found := strings.CutPrefix(arg, "-chdir=")
		if found {
			return env.Abs(dir), nil
		}
	}
	return env.Dir, nil
}

func program(command []string) string { return strings.TrimSuffix(filepath.Base(command[0]), ".exe") }

// checkRootModule returns a reason to doubt that command applies the plan in env.Dir. A script may go anywhere.
func checkRootModule(command []string, env environ.Environment) error {
	if slices.Contains([]string{"terraform", "tofu", "terragrunt"}, program(command)) {
		return nil
	}
	_, noUnit := os.Stat(env.Abs("terragrunt.hcl"))
	_, noCopy := os.Stat(env.Abs(".terragrunt-source-version"))
	namesTerragrunt := slices.ContainsFunc(command, func(arg string) bool { return strings.Contains(filepath.Base(arg), "terragrunt") })
	if noCopy != nil && (noUnit == nil || namesTerragrunt) {
		return diagnose.Failure("the plan's files go into %s, but Terragrunt works in a folder of its own", env.Dir).
			Fix("Put terragrunt itself right after --.\n%s", useShim)
	}
	_, noData := os.Stat(terraform.DataDir(env))
	if noData != nil {
		return diagnose.Failure("the plan's files go into %s, which Terraform has not initialised", env.Dir).
			Fix("If the command applies the plan in another folder, start kubemint there.")
	}
	return nil
}

// terragruntFolder asks Terragrunt, which runs the engine in a copy of the unit's source.
func terragruntFolder(ctx context.Context, command []string, env environ.Environment) (string, error) {
	flags, err := terragruntFlags(command[1:], env.Vars)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, terragruntTimeout)
	defer cancel()
	var said strings.Builder
	cmd := exec.CommandContext(ctx, command[0], append([]string{"info", "print", "--no-color"}, flags...)...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = env.Dir, env.Vars, &said, time.Second
	output, err := cmd.Output()
	var info struct {
		WorkingDir string `json:"working_dir"`
	}
	if err != nil || json.Unmarshal(output, &info) != nil || info.WorkingDir == "" {
		words := redact.Scrub(said.String(), redact.Variables(env.Vars)...)
		return "", diagnose.Failure("`terragrunt info print` did not name the folder that the plan's files belong in\n%s", words).
			Fix("Fix that, or upgrade Terragrunt.\n%s", useShim)
	}
	return env.Abs(info.WorkingDir), nil
}

// terragruntFlags returns those of args that decide the working folder. It fails if there is not one lasting folder.
func terragruntFlags(args []string, vars environ.Vars) (flags []string, err error) {
	deciding := []string{
		"working-dir", "config", "download-dir", "source", "source-map", "feature", "experiment", "tf-path", "auth-provider-cmd",
		"iam-assume-role", "iam-assume-role-duration", "iam-assume-role-session-name", "iam-assume-role-web-identity-token",
	}
	unsupported := []string{"all", "a", "graph", "filter", "filter-affected", "source-update"}
	refuse := func(what string) error {
		return diagnose.Usage("with %s, Terragrunt has no one folder that --plan could restore into", what).Fix(useShim)
	}
	for _, variable := range []string{"TG_ALL", "TG_GRAPH", "TG_SOURCE_UPDATE"} {
		on, _ := strconv.ParseBool(vars.Get(variable))
		if on {
			return nil, refuse(variable)
		}
	}
	for i, arg := range args {
		option, _, joined := strings.Cut(arg, "=")
		name := strings.TrimLeft(option, "-")
		switch {
		case arg == "--":
			return flags, nil
		case i == 0 && (arg == "stack" || arg == "run-all"):
			return nil, refuse(arg)
		case name == option:
			continue
		case slices.Contains(unsupported, name), strings.HasPrefix(name, "terragrunt-"):
			return nil, refuse(option)
		case slices.Contains(deciding, name) && joined:
			flags = append(flags, arg)
		case slices.Contains(deciding, name):
			flags = append(flags, args[i:min(i+2, len(args))]...)
		}
	}
	return flags, nil
}
