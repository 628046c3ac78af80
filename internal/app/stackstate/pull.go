package stackstate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/base/text"
)

const (
	maxState = 1 << 30
	// Terragrunt may have to download and initialise the unit first.
	pullTimeout = 5 * time.Minute

	terragrunt = "terragrunt"
)

// engineFor returns the program that works in env.Dir.
func engineFor(env environ.Environment) string {
	if _, err := os.Stat(env.Abs("terragrunt.hcl")); err == nil {
		return terragrunt
	}
	lock, _ := fsutil.Read(env.Abs(".terraform.lock.hcl")) // without one, `state pull` says what is missing
	_, noTerraform := env.LookPath("terraform")
	if bytes.Contains(lock, []byte(`"registry.opentofu.org/`)) || noTerraform != nil && len(lock) == 0 {
		return "tofu"
	}
	return "terraform"
}

// pull returns the state, from whichever backend the engine has it in. It is full of secrets, so it stays in memory.
func pull(ctx context.Context, engine string, env environ.Environment) ([]byte, error) {
	if info, err := os.Stat(env.Dir); err != nil || !info.IsDir() {
		return nil, diagnose.Usage("--stack: %s is no folder", env.Dir).Fix("Name the root module's folder.")
	}
	program, err := env.LookPath(engine)
	if err != nil {
		return nil, diagnose.Usage("--stack reads the state with %s, which is not on PATH", engine).Fix("Install it, or add its folder to PATH.")
	}
	args := []string{"state", "pull"}
	if engine == terragrunt {
		args = append([]string{"run", "--no-color", "--non-interactive", "--"}, args...)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pullTimeout, fmt.Errorf("it did not end within %s", pullTimeout))
	defer cancel()
	var said strings.Builder
	output, input := io.Pipe()
	defer output.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env.Dir, input, &said, time.Second
	cmd.Env = append(env.Vars.Without("TF_CLI_ARGS"), "TF_CLI_ARGS=-no-color")
	go func() { _ = input.CloseWithError(cmd.Run()) }()
	state, err := text.ReadAll(ctx, output, maxState, pullTimeout)
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		words := redact.Scrub(strings.TrimSpace(said.String()), redact.Variables(env.Vars)...)
		return nil, diagnose.Failure("`%s state pull` failed in %s\n%s", engine, env.Dir, words).
			Fix("Make that command work there, as with `init`.")
	}
	if err != nil {
		return nil, diagnose.Failure("`%s state pull` failed: %w", engine, err)
	}
	return state, nil
}
