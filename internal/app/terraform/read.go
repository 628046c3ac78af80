package terraform

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/publish"
	"github.com/kubemint/kubemint/internal/serve/relay"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

// A module reads twice. Were its one read to wait for `after`, any pending change to that
// resource would make the providers' settings unknown, and they would drop their objects from the state.
// So the early read, which does not wait, gives the settings. The late read orders the
// providers, and gives the settings only if the early one could not.

// answerTimeout is how long an early read tries a server that does not answer.
const answerTimeout = 5 * time.Second

// The keys by which the modules tell their reads apart.
var (
	EarlyKey = spec.Key{Name: "allow_unresolved", Type: spec.Bool, Scope: spec.Query,
		Help: "Do not wait for the cluster, and answer `resolved = false` if it or its kubeconfig is not there yet"}
	ExpectKey = spec.Key{Name: "expect_settings", Type: spec.Text, Scope: spec.Query,
		Help: "The `settings_id` that such a read gave. Fail if this one finds another cluster"}
)

// WithReadKeys returns schema with those keys.
func WithReadKeys(schema spec.Schema) spec.Schema {
	return append(slices.Clone(schema), spec.Group{Title: "The two reads of a module", Keys: []spec.Key{EarlyKey, ExpectKey}})
}

// Early is what only an early read answers.
type Early struct {
	// Unresolved, if set, says why the rest of the result is empty.
	Unresolved error
	SettingsID string
	// KubeconfigReady says that an earlier run has written the kubeconfig, and so found the identity accepted.
	KubeconfigReady bool
}

// Read does the work of a query. The access is nil if the result is unresolved, and has `wait` 0 after an early read.
func Read(ctx context.Context, r access.Request) (Result, *access.Access, error) {
	if err := CheckKubeEnv(r.Spec, r.Env); err != nil {
		return Result{}, nil, err
	}
	if r.Spec.Bool(EarlyKey) {
		return readEarly(ctx, r)
	}
	a, err := access.Open(ctx, r)
	if err != nil {
		return Result{}, nil, err
	}
	if err := checkExec(a); err != nil {
		return Result{}, nil, err
	}
	if expected := r.Spec.Get(ExpectKey); expected != "" && expected != settingsID(a) {
		return Result{}, nil, diagnose.Failure("this apply has changed where the spec leads, which is now %s", a.Cluster.Server).
			Fix("The plan was made for the cluster, context or namespace from before, so no provider may act on it. Apply again.")
	}
	o := publishOptions(a)
	if err := publish.Prepare(ctx, a, o); err != nil {
		return Result{}, nil, err
	}
	owner, err := ownerOf(ctx, a, a.WaitTimeout() > 0)
	if err != nil {
		return Result{}, nil, err
	}
	o.RelayPort, err = startRelay(ctx, a)
	if err != nil {
		return Result{}, nil, err
	}
	result := describe(a, owner, o)
	if err := publish.Write(ctx, a, result.KubeconfigPath, o); err != nil {
		return Result{}, nil, err
	}
	if r.Spec.Bool(spec.IncludeKey) {
		c, err := a.Reread(ctx)
		if err != nil {
			return Result{}, nil, err
		}
		result.Credential = &c
	}
	return result, a, nil
}

func readEarly(ctx context.Context, r access.Request) (Result, *access.Access, error) {
	timeout := min(r.Spec.Duration(spec.WaitKey), answerTimeout)
	r.Spec = r.Spec.With(spec.Spec{spec.WaitKey.Name: "0s"})
	a, err := access.Open(ctx, r)
	if err == nil && timeout > 0 {
		// This tells a live cluster from a dead one's leftover kubeconfig.
		_, err = a.Client().WaitReady(ctx, kube.Wait{RetryFor: timeout, Anonymous: true})
	}
	if err != nil {
		// The apply may yet fix most failures, and if it does not, the late read fails the same way. But a missing
		// sign-in or an issuer's outage says nothing about whether the cluster exists, so those fail the plan.
		if report := diagnose.Explain(err); report.SignIn || report.Outage || ctx.Err() != nil {
			return Result{}, nil, err
		}
		return Result{Early: &Early{Unresolved: err}}, nil, nil
	}
	if err := checkExec(a); err != nil {
		return Result{}, nil, err
	}
	o := publishOptions(a)
	o.RelayPort, err = startRelay(ctx, a)
	if err != nil {
		return Result{}, nil, err
	}
	// If the cluster does not accept the identity yet, the late read waits for that and gives the path.
	owner, refused := ownerOf(ctx, a, timeout > 0)
	result := describe(a, owner, o)
	_, missing := os.Stat(result.KubeconfigPath)
	result.Early = &Early{SettingsID: settingsID(a), KubeconfigReady: refused == nil && missing == nil}
	if !result.Early.KubeconfigReady {
		return result, a, nil
	}
	// The plan may use the file before the late read has run, and a secret may have rotated.
	return result, a, publish.Kubeconfig(ctx, a, result.KubeconfigPath, o)
}

// publishOptions names the stored secrets alike on every machine, so that a resource can hold the result, unless the spec has a name.
// Without one, the kubeconfig's file name lets anyone test guesses already. With one, the recipe must not.
func publishOptions(a *access.Access) publish.Options {
	o := publish.Options{Write: fsutil.Keep}
	if s := a.Request().Spec; !s.Has(spec.NameKey) {
		o.SecretsID = access.PortableSecretsID(s)
	}
	return o
}

// startRelay returns the port of a's relay, which lives as long as Terraform does.
// It returns 0 if a needs none, or if the query is for a tunnel, which takes the route itself.
func startRelay(ctx context.Context, a *access.Access) (port int, err error) {
	if a.Request().Spec.Has(tunnel.TargetKey) {
		return 0, relay.Check(a)
	}
	owner, _ := proc.Terraform()
	lease, err := relay.Start(ctx, a, owner, 0)
	return lease.Status.LocalPort, err
}

// checkExec carries out require_exec. The exec block would refuse by itself, but
// the helm provider takes that for a cluster without its releases.
func checkExec(a *access.Access) error {
	err := access.CheckCarried(a.Target().As, "")
	if err == nil || !a.Request().Spec.Bool(spec.RequireExecKey) {
		return nil
	}
	return diagnose.Usage("%w", err).Fix("If only the module's kubeconfig is used, set {require_exec} = false.")
}

// settingsID covers all that the providers are told of the cluster.
func settingsID(a *access.Access) string {
	return text.Digest(a.ClusterKey(), a.Request().Pin.Context, a.Namespace)[:32]
}
