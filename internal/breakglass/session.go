// Package breakglass lets an operator work by hand on the state of a
// tofu-controller stack, and leaves the stack as it was found.
package breakglass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/breakglass/stack"
	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/retry"
	"github.com/kubemint/kubemint/internal/run"
)

// leastPatience holds even with wait = 0: a moment's fault must not leave the
// object suspended.
const leastPatience = 10 * time.Second

// Options say which stack to work on, and how.
type Options struct {
	Request access.Request
	Name    string
	// Command is empty for the operator's shell.
	Command   []string
	Engine    string
	SourceDir string
	// RunTimeout bounds the wait for a run in flight, and NoWait skips it.
	RunTimeout time.Duration
	NoWait     bool
	// Force sets aside the doubts of Resume and Restore.
	Force   bool
	Signals run.SignalsFunc
}

// A session is one command's work on one object.
type session struct {
	Options
	access *access.Access
	client *kube.Client
	ref    resource.Ref
	stack  *stack.Stack // as last read, other than by the heartbeat

	desk *desk
	// seated says that the desk is ours, and so is all that lies on it.
	seated bool
	hold   *hold // from the moment that the object may carry it
	// stopBeat is set once the object does.
	stopBeat func()
	// before is the state that was backed up.
	before *tfstate.State
	// exposed says that something may have written the state.
	exposed bool
	// restoring is the backup that is being put back.
	restoring string
	// keepHold says that a restore has taken over a hold, and has not yet succeeded.
	keepHold bool

	module *stack.Module
	// stateDir is where the engine can reach the state: the module, unless its init failed.
	stateDir string
	// pulled is the state in another backend, as read before the module went.
	pulled  tfstate.State
	pullErr error
	env     environ.Vars
	// loans are the spec's inline secrets, which an engine needs for as long as its folder.
	loans fsutil.TempFiles
}

func open(ctx context.Context, o Options) (s *session, err error) {
	s = &session{Options: o}
	if s.access, err = access.Open(ctx, o.Request); err != nil {
		return nil, err
	}
	s.client, s.ref = s.access.Client(), stack.Ref(s.access.Namespace, o.Name)
	if err := s.ref.Check(); err != nil {
		return nil, err
	}
	if o.SourceDir != "" {
		s.SourceDir = o.Request.Env.Abs(o.SourceDir)
		if info, err := os.Stat(s.SourceDir); err != nil || !info.IsDir() {
			return nil, diagnose.Usage("--source-dir: %s is not a folder", s.SourceDir).Fix("Give the root of a checkout.")
		}
	}
	return s, nil
}

// attend runs job at this machine's desk for the object. No signal that can be
// caught ends the process meanwhile: it only ends job's context.
func attend(ctx context.Context, o Options, job func(context.Context, *session) error) error {
	ending := []os.Signal{syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) {
		ending = append(ending, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, ending...)
	defer stop()
	// Nor does a message to a pipe whose reader has gone.
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	defer signal.Stop(broken)

	s, err := open(ctx, o)
	if err == nil {
		s.desk, err = openDesk(s.access, s.ref)
	}
	if err != nil {
		return err
	}
	defer s.desk.close()
	return job(ctx, s)
}

// connect waits for the cluster, and reads the object.
func (s *session) connect(ctx context.Context) error {
	if err := s.access.Wait(ctx); err != nil {
		return err
	}
	return s.reload(ctx)
}

func (s *session) reload(ctx context.Context) error {
	fresh, err := stack.Get(ctx, s.client, s.ref)
	if err == nil {
		s.stack = fresh
	}
	return err
}

func (s *session) patience() time.Duration { return max(s.access.WaitTimeout(), leastPatience) }

// insist repeats try through races and outages. No signal stops it, since what
// it does must not be left half done.
func (s *session) insist(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.patience())
	defer cancel()
	told := false
	return retry.Do(ctx, func(err error) bool {
		if kube.Transient(err) && !told {
			told = true
			s.say("trying for up to %s: %v", s.patience(), err)
		}
		return kube.Transient(err) || resource.Raced(err)
	}, func() error { return try(ctx) })
}

func (s *session) say(format string, args ...any) {
	fmt.Fprint(s.Request.Stderr, diagnose.Report{Cause: fmt.Sprintf(format, args...)})
}

// conclude returns the error that matters more, and shows the other.
func (s *session) conclude(ctx context.Context, work, cleanup error) error {
	if work != nil && ctx.Err() != nil {
		work = errors.New("interrupted")
	}
	if work == nil || cleanup == nil {
		return cmp.Or(work, cleanup)
	}
	fmt.Fprint(s.Request.Stderr, diagnose.Explain(work))
	return cleanup
}
