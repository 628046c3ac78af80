package breakglass

import (
	"context"
	"maps"
	"os"

	"github.com/kubemint/kubemint/internal/app/breakglass/stack"
)

// Tfvars returns the stack's variables as the content of terraform.tfvars.json.
// It changes nothing in the cluster.
func Tfvars(ctx context.Context, o Options) ([]byte, error) {
	s, err := open(ctx, o)
	if err != nil {
		return nil, err
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	vars, err := s.stack.Vars(ctx)
	if err != nil {
		return nil, err
	}
	if len(s.stack.Spec.TfVarsFiles) > 0 {
		fromFiles, err := s.fileVars(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(vars, fromFiles)
	}
	return vars.JSON()
}

func (s *session) fileVars(ctx context.Context) (stack.Vars, error) {
	dir := s.SourceDir
	if dir == "" {
		var err error
		dir, err = os.MkdirTemp("", "kubemint-tfvars-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
	}
	source, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if s.SourceDir == "" {
		revision, _, err := s.getSource(ctx, source)
		if err != nil {
			return nil, err
		}
		s.compareRevision(revision)
	}
	return s.stack.FileVars(source)
}
