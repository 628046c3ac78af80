package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/errlog"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/hop"
)

// A Request is a spec with all that is needed to act on it.
type Request struct {
	Spec   spec.Spec
	Env    environ.Environment
	Pin    recipe.Pin
	Client credential.Request
	// HostKey, if set, is the only key that ssh_accept_new takes from an unknown bastion.
	HostKey string `json:",omitempty"`
	// RelayPort is the recipe's, if the request stems from one.
	RelayPort int `json:"-"`
	// Stderr, if set, shows warnings and what a plugin says.
	Stderr io.Writer `json:"-"`
	// Wording is how those warnings, and a command's own reports, name keys.
	Wording diagnose.Wording `json:"-"`
	// Interactive says that a person reads Stderr, and can be asked to sign in.
	Interactive bool `json:"-"`
	// Strict fails a kubeconfig's plugin that answers in another version than it was asked for, as client-go does.
	Strict bool `json:"-"`
	// Caller names the client process, so that a second request from it counts as a sign that the server rejected the credential.
	Caller string `json:"-"`

	// carried is the ImpersonationID of what the client sends by itself.
	carried string
	// Every reading of the spec for one Access shares its logins to bastions, and its run.
	hops *hop.Pool
	run  *run
	// kubeconfigs is shared by the requests of EachContext.
	kubeconfigs *kubeconfigs
	// outerHop leads to Client.Cluster, for a recipe that has no cluster of its own.
	outerHop *hop.Dialer
}

// Warn reports a problem that was worked around.
func (r Request) Warn(err error) {
	slog.Debug("warning", "cause", err)
	_ = r.Record(context.Background(), err)
	if r.Stderr != nil {
		fmt.Fprint(r.Stderr, r.Wording.Explain(fmt.Errorf("warning: %w", err)))
	}
}

// Tell shows a note on what a run is doing or why it has failed, and leaves it for `doctor`.
func (r Request) Tell(note error) {
	_ = r.Record(context.Background(), note)
	if r.Stderr != nil {
		fmt.Fprint(r.Stderr, redact.Scrub(r.Wording.Explain(note).String()))
	}
}

// Record leaves a failure for `doctor` to show, and returns it.
func (r Request) Record(ctx context.Context, err error) error {
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	s, unusable := store.ForEnv(r.Env)
	if unusable != nil {
		return err
	}
	report := diagnose.Explain(err)
	kind, _ := Choose(r.Spec)
	errlog.Add(ctx, s, errlog.Failure{
		Caller: proc.ParentName(), Source: cmp.Or(kind.Name, "unknown"),
		Cause: redact.Scrub(report.Cause + report.Shown), Remedy: redact.Scrub(report.Remedy),
	})
	return err
}
