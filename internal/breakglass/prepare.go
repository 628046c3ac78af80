package breakglass

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/breakglass/artifact"
	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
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
		return "", diagnose.Usage("this runs inside break-glass for %s, whose variables and cloud keys would win over this stack's", outer).Fix("Use another terminal.")
	}
	source, err := makeRoot(s.desk.work(sourceFolder))
	if err != nil {
		return "", err
	}
	defer source.Close()
	home, err := makeRoot(s.desk.work(homeFolder))
	if err != nil {
		return "", err
	}
	defer home.Close()

	revision, notes, err := s.getSource(ctx, source)
	if err != nil {
		return "", err
	}
	if s.module, err = s.stack.SetUp(ctx, source, home); err != nil {
		return "", err
	}
	if err := s.preview(ctx); err != nil {
		return "", err
	}
	env := newEnvironment(s.Request.Env.Vars, s.desk.work(kubeconfigFile))
	notes = slices.Concat(s.module.Notes, notes, env.addRunner(s.module, s.desk.work(homeFolder)))
	env.addSession(s.object(), s.Engine, s.stack.Workspace(), s.module.Dir)
	if err := s.publish(ctx, env); err != nil {
		return "", err
	}
	s.env = env.vars
	s.say("not reproduced here:\n- %s", strings.Join(notes, "\n- "))
	if s.module.HasHome {
		s.say("HOME is a private folder with the runner's files, so tools do not see those in yours")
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
		s.say("fetching revision %s", diagnose.Printable(a.Revision))
		archive, err = a.Fetch(ctx, s.client, s.patience())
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
	place := s.module.Backend.Place
	if place == nil {
		return s.chooseEngine("")
	}
	if err := place.CheckWritable(ctx, s.client); err != nil {
		return err
	}
	c, _, err := s.readSecret(ctx)
	// A run in flight may be between two chunks, which only Terraform writes.
	if errors.Is(err, tfstate.ErrDamaged) && c.Chunked() && busy(place.CheckUnlocked(ctx, s.client)) {
		return s.chooseEngine(tfstate.Terraform)
	}
	return err
}

// readSecret returns the state if the engine, which it chooses, can work on it.
func (s *session) readSecret(ctx context.Context) (c tfstate.Copy, state tfstate.State, err error) {
	place := s.module.Backend.Place
	if c, err = place.Read(ctx, s.client); resource.Missing(err) {
		return c, state, diagnose.Failure("the stack has no state: %w", err).
			Fix("The controller makes that Secret on its first run. If it was lost, put a backup in its place with --restore.")
	}
	if err != nil {
		return c, state, err
	}
	if state, err = tfstate.Open(c.Data); err != nil {
		return c, state, diagnose.Failure("%s: %w", place, err).Fix("Put a backup in its place with --restore. This machine's are in %s.", s.desk.backups)
	}
	switch {
	case c.Chunked() && s.Engine == tfstate.Tofu:
		return c, state, diagnose.Usage("the state is split over several Secrets, and OpenTofu reads only the first").Fix("Use --engine terraform.")
	case c.Chunked():
		c.Engine = tfstate.Terraform
	case state.TofuOnly:
		c.Engine = tfstate.Tofu
	}
	if err := s.chooseEngine(c.Engine); err != nil || s.Engine == tfstate.Tofu {
		return c, state, err
	}
	return c, state, place.CheckLabels(ctx, s.client, c)
}

func (s *session) compareRevision(revision string) {
	switch applied := diagnose.Printable(s.stack.Status.LastAppliedRevision); {
	case s.SourceDir != "" && applied != "":
		s.say("using a copy of %s; the controller last applied %s", s.SourceDir, applied)
	case s.SourceDir == "" && revision != s.stack.Status.LastAppliedRevision:
		s.say("warning: the source is at %s, but the controller last applied %s\nA plan may show the difference. For that revision, pass a checkout of it as --source-dir.",
			diagnose.Printable(revision), cmp.Or(applied, "nothing"))
	}
}
