// Package breakglass lets an operator work by hand on the state of a
// tofu-controller stack, and leaves the stack as it was found.
package breakglass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/app/breakglass/stack"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/app/run"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// minTimeout holds even with wait = 0: a moment's fault must not leave the object suspended.
const minTimeout = 10 * time.Second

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
	// Force sets aside the checks of Resume and Restore.
	Force bool
	// AllowNewerEngine lets Run use an engine whose states the runner may fail on.
	AllowNewerEngine bool
	// Signals are passed on to the engine and the command. The caller keeps them
	// from ending the process, so that the session can finish.
	Signals run.SignalsFunc
}

// A step is how far a session has come, and so how much finish must undo.
type step int

const (
	stepOpened     step = iota
	stepAcquired        // the work folder is ours
	stepSuspending      // the object may carry the lease
	stepSuspended       // it does, and the state's lock may be ours
	stepWriting         // something may have written the state
)

// A session is one command's work on one object.
type session struct {
	Options
	access  *access.Access
	client  *kube.Client
	ref     resource.Ref
	stack   *stack.Stack // as last read, other than by the heartbeat
	workDir *workDir

	step          step
	lease         *lease // from stepSuspending on
	stopHeartbeat func()
	runner        tfstate.Engine // the controller's, as far as the state tells
	backedUp      *tfstate.State

	module *stack.Module
	// stateDir is where the engine can reach the state: the module, unless its init failed.
	stateDir string
	env      environ.Vars
	// tempFiles hold the spec's inline secrets, which an engine needs for as long as its folder.
	tempFiles fsutil.TempFiles
}

func open(ctx context.Context, o Options) (*session, error) {
	// The session is one run, so its engines and kubectl share an unknown plugin's credential.
	r := o.Request
	r.Env.Vars = append(slices.Clone(r.Env.Vars), environ.RunVar+"="+proc.NewRun())
	a, err := access.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	s := &session{Options: o, access: a, client: a.Client(), ref: stack.Ref(a.Namespace, o.Name), stopHeartbeat: func() {}}
	if err := s.ref.Check(); err != nil {
		return nil, err
	}
	if o.SourceDir == "" {
		return s, nil
	}
	s.SourceDir = o.Request.Env.Abs(o.SourceDir)
	info, err := os.Stat(s.SourceDir)
	if err != nil || !info.IsDir() {
		return nil, diagnose.Usage("--source-dir: %s is not a folder", s.SourceDir).Fix("Give the root of a checkout.")
	}
	return s, nil
}

// withSession runs job with this machine's work folder for the object.
func withSession(ctx context.Context, o Options, job func(*session) error) error {
	s, err := open(ctx, o)
	if err != nil {
		return err
	}
	s.workDir, err = openWorkDir(s.access, s.ref)
	if err != nil {
		return err
	}
	defer s.workDir.close()
	return job(s)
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

func (s *session) timeout() time.Duration { return max(s.access.WaitTimeout(), minTimeout) }

// retry repeats try through races and outages. No signal stops it, since what
// it does must not be left half done.
func (s *session) retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout())
	defer cancel()
	told := false
	return retry.Do(ctx, func(err error) bool {
		if kube.Transient(err) && !told {
			told = true
			s.printf("trying for up to %s: %v", s.timeout(), err)
		}
		return kube.Transient(err) || resource.Raced(err)
	}, func() error { return try(ctx) })
}

var errInterrupted = errors.New("interrupted")

// untilSignal returns a context that ends with errInterrupted on one of these signals.
func (s *session) untilSignal(ctx context.Context, signals ...os.Signal) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	received, stopListening := s.Signals()
	go func() {
		defer stopListening()
		for {
			select {
			case <-ctx.Done():
				return
			case sig := <-received:
				if slices.Contains(signals, sig) {
					cancel(errInterrupted)
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (s *session) printf(format string, args ...any) {
	fmt.Fprint(s.Request.Stderr, diagnose.Report{Cause: fmt.Sprintf(format, args...)})
}

// worse returns the error that matters more, and shows the other.
func (s *session) worse(ctx context.Context, work, cleanup error) error {
	if work != nil && ctx.Err() != nil {
		work = errInterrupted
	}
	if work == nil || cleanup == nil {
		return cmp.Or(work, cleanup)
	}
	fmt.Fprint(s.Request.Stderr, s.Request.Wording.Explain(work))
	return cleanup
}
