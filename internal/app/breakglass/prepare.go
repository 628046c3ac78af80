package breakglass

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/app/breakglass/artifact"
	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// What the work folder holds.
const (
	sourceFolder   = "source"
	homeFolder     = "home"
	bareFolder     = "backend"
	kubeconfigFile = "kubeconfig"
	tetherFile     = "tether"
	logFile        = "engine.log"
	pulledFile     = "pulled.tfstate"
)

// prepare builds the work folder and looks at the state. It changes nothing in
// the cluster, and returns the source's revision, if it has one.
func (s *session) prepare(ctx context.Context) (revision string, err error) {
	if outer := s.Request.Env.Vars.Get(objectVar); outer != "" {
		return "", diagnose.Usage("this runs inside break-glass for %s, whose variables and cloud keys would win over this stack's", outer).
			Fix("Use another terminal.")
	}
	source, err := makeRoot(s.workDir.path(sourceFolder))
	if err != nil {
		return "", err
	}
	defer source.Close()
	home, err := makeRoot(s.workDir.path(homeFolder))
	if err != nil {
		return "", err
	}
	defer home.Close()

	revision, notes, err := s.getSource(ctx, source)
	if err != nil {
		return "", err
	}
	s.module, err = s.stack.SetUp(ctx, source, home)
	if err != nil {
		return "", err
	}
	if err := s.preview(ctx); err != nil {
		return "", err
	}
	env := newEnvironment(s.Request.Env.Vars, s.workDir.path(kubeconfigFile))
	notes = slices.Concat(s.module.Notes, notes, env.addRunner(s.module, s.workDir.path(homeFolder)))
	env.addSession(s.object(), s.Engine, s.stack.Workspace(), s.module.Dir)
	if err := s.publish(ctx, env); err != nil {
		return "", err
	}
	s.env = env.vars
	if location := s.module.Backend.Location; location != nil {
		if err := s.checkVersion(ctx, *location); err != nil {
			return "", err
		}
	}
	s.printf("not reproduced here:\n- %s", strings.Join(notes, "\n- "))
	if s.module.HasHome {
		s.printf("HOME is a private folder with the runner's files, so tools do not see those in yours")
	}
	return revision, nil
}

func makeRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

func (s *session) getSource(ctx context.Context, root *os.Root) (revision string, notes []string, err error) {
	if s.SourceDir != "" {
		notes, err = artifact.Copy(ctx, s.SourceDir, root)
		return "", notes, err
	}
	var archive []byte
	a, err := s.stack.Artifact(ctx)
	if err == nil {
		s.printf("fetching revision %s", diagnose.Printable(a.Revision))
		archive, err = a.Fetch(ctx, s.client, s.timeout())
	}
	if err == nil {
		notes, err = artifact.Unpack(archive, root)
	}
	if err != nil {
		return "", nil, diagnose.Failure("cannot get the source: %w", err).Fix("To use a local checkout instead, pass --source-dir.")
	}
	return a.Revision, notes, nil
}

// preview finds now what would otherwise fail with the object suspended.
func (s *session) preview(ctx context.Context) error {
	location := s.module.Backend.Location
	if location == nil {
		return s.chooseEngine("")
	}
	if err := location.CheckWritable(ctx, s.client); err != nil {
		return err
	}
	c, _, err := s.readSecret(ctx)
	// A run in flight may be between two chunks, which only Terraform writes.
	if errors.Is(err, tfstate.ErrDamaged) && c.Chunked() && busy(location.CheckUnlocked(ctx, s.client)) {
		return s.chooseEngine(tfstate.Terraform)
	}
	return err
}

// readSecret returns the state if the engine, which it chooses, can work on it.
func (s *session) readSecret(ctx context.Context) (c tfstate.Copy, state tfstate.State, err error) {
	location := s.module.Backend.Location
	c, err = location.Read(ctx, s.client)
	if resource.Missing(err) {
		return c, state, diagnose.Failure("the stack has no state: %w", err).
			Fix("The controller makes that Secret on its first run. If it was lost, put a backup in its place with --restore.")
	}
	if err != nil {
		return c, state, err
	}
	state, err = tfstate.Open(c.Data)
	if err != nil {
		return c, state, diagnose.Failure("%s: %w", location, err).
			Fix("Put a backup in its place with --restore. This machine's are in %s.", s.workDir.backups)
	}
	if c.Chunked() && s.Engine == tfstate.Tofu {
		return c, state, diagnose.Usage("the state is split over several Secrets, and OpenTofu reads only the first").
			Fix("Use --engine terraform.")
	}
	c.Engine = tfstate.Writer(c, state).Name
	if err := s.chooseEngine(c.Engine); err != nil {
		return c, state, err
	}
	s.runner = tfstate.Engine{Name: cmp.Or(c.Engine, s.Engine), Version: state.Version}
	if s.Engine == tfstate.Tofu {
		return c, state, nil
	}
	return c, state, location.CheckLabels(ctx, s.client, c)
}

func (s *session) compareRevision(revision string) {
	applied := diagnose.Printable(s.stack.Status.LastAppliedRevision)
	switch {
	case s.SourceDir != "" && applied != "":
		s.printf("using a copy of %s; the controller last applied %s", s.SourceDir, applied)
	case s.SourceDir == "" && revision != s.stack.Status.LastAppliedRevision:
		s.printf("warning: the source is at %s, but the controller last applied %s\n"+
			"A plan may show the difference. For that revision, pass a checkout of it as --source-dir.",
			diagnose.Printable(revision), cmp.Or(applied, "nothing"))
	}
}
