package breakglass

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// checkVersion fails if this machine's engine cannot work on the state, or would spoil it for the runner.
func (s *session) checkVersion(ctx context.Context, location tfstate.Location) error {
	engine := s.engineVersion(ctx)
	switch {
	case engine.RefusesSuffix(location.Suffix):
		return diagnose.Usage("%s refuses the backend's secret_suffix %q, since it ends in a dash and a number", engine, location.Suffix).
			Fix("Put the runner's engine first on PATH. The state was written by %s.", s.runner)
	case engine.Harms(s.runner) && !s.AllowNewerEngine:
		return diagnose.Usage("%s wrote the state, and cannot read one in which %s has recorded a validation or a check", s.runner, engine).
			Fix("Put %s first on PATH. If the module has neither, or the runner has been upgraded, add --force.", s.runner)
	case engine.Name == s.runner.Name && engine.NewerThan(s.runner):
		s.printf("warning: %s wrote the state, and may not be able to read what %s writes", s.runner, engine)
	}
	return ctx.Err()
}

// engineVersion asks in the module, where a version manager may choose another
// program. It leaves the version empty if that fails, since init will say why.
func (s *session) engineVersion(ctx context.Context) tfstate.Engine {
	var out bytes.Buffer
	var answer struct {
		Version string `json:"terraform_version"` // also in OpenTofu
	}
	// Terraform would otherwise ask its maker for the newest release.
	call := engineCall{dir: s.module.Dir, args: []string{"version", "-json"}, env: []string{"CHECKPOINT_DISABLE=1"}, stdout: &out}
	if s.runEngine(ctx, call) == nil {
		// A version manager may say something first.
		_ = json.Unmarshal(out.Bytes()[max(0, bytes.IndexByte(out.Bytes(), '{')):], &answer)
	}
	return tfstate.Engine{Name: s.Engine, Version: answer.Version}
}
