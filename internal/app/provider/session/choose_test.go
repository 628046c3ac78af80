package session

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/testutil"
)

const (
	open, readOnly, deleteOnly = "200 200 200", "200 403 403", "200 200 403"
	closed, emptied            = "503 503 503", "404 503 503"
)

func always(code int) func(*http.Request) int { return func(*http.Request) int { return code } }

func TestEachRowAtPlanAndThenAtApply(t *testing.T) {
	t.Parallel()
	settings, successor := newCluster(t, "one").settings(t), newCluster(t, "two").settings(t)
	st := save(t, settings)
	for name, test := range map[string]struct {
		atPlan, atApply     Settings
		state               *clusterstate.State
		pending             bool
		planning, wantApply string
	}{
		"known, and no state":        {settings, settings, nil, false, open, open},
		"known, and the same":        {settings, settings, st, false, open, open},
		"unknown, and no state":      {settings.unknown(), settings, nil, false, closed, open},
		"unknown, and a cluster":     {settings.unknown(), settings, st, true, readOnly, open},
		"empty, and no state":        {settings.empty(), settings.empty(), nil, false, closed, closed},
		"empty, and a cluster":       {settings.empty(), settings.empty(), st, false, readOnly, deleteOnly},
		"gone, and unknown":          {settings.unknown().gone(st), successor, st, true, emptied, open},
		"gone, and another answers":  {successor.gone(st), successor.gone(st), st, true, emptied, open},
		"called gone, but answering": {settings.gone(st), settings.gone(st), st, false, open, open},
	} {
		t.Run(name, func(t *testing.T) {
			p := plan(t, test.atPlan, test.state)
			if (p.pending != NothingPending) != test.pending {
				t.Errorf("an update is planned: %q", p.pending)
			}
			_ = answers(t, p.Session, p.ref, test.planning)
			s, _, err := p.apply(t, test.atApply)
			check(t, err)
			_ = answers(t, s, p.ref, test.wantApply)
		})
	}
}

func TestOnlyTheRecordedClusterIsTouched(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		before, after string
		moves, same   bool
	}{
		"a new address":                {"one", "one", true, true},
		"a successor at a new address": {"one", "two", true, false},
		"a successor at the same one":  {"one", "two", false, false},
		"no UID, the same address":     {"", "", false, true},
		"no UID, a new address":        {"", "", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, test.before)
			settings := c.settings(t)
			st := save(t, settings)
			known, unknown := plan(t, settings, st), plan(t, settings.unknown(), st)
			if test.moves {
				c = newCluster(t, "")
			}
			c.uid.Store(test.after)
			settings = c.settings(t)
			next, atPlan := tryPlan(t, settings, st)
			_, atDestroy := start(t, settings).CheckDestroy(t.Context(), st, NothingPending)
			_, _, savedPlan := known.apply(t, settings)
			_, _, atApply := unknown.apply(t, settings)
			if test.same {
				check(t, errors.Join(atPlan, atDestroy, savedPlan, atApply))
				if next.pending != NothingPending || next.state.ID != st.ID || next.state.Host != c.URL {
					t.Errorf("the refresh gave %+v, with an update planned: %q", next.state, next.pending)
				}
				return
			}
			for _, err := range []error{atPlan, atDestroy, atApply} {
				fails(t, err, "lead to another", GoneVar+"="+st.ID, "state rm")
			}
			fails(t, savedPlan, "lead to another", "A new plan")
		})
	}
}

func TestAFailureNeverHidesASuccessorAtTheSameAddress(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		code  int
		times int32
		want  string
	}{
		"once":               {503, 1, "lead to another"},
		"throughout":         {503, 1000, "cannot tell which cluster"},
		"no kube-system yet": {404, 1000, "cannot tell which cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "one")
			settings := c.settings(t)
			st := save(t, settings)
			c.uid.Store("two")
			var count atomic.Int32
			c.behind(func(r *http.Request) int {
				if strings.HasSuffix(r.URL.Path, "/kube-system") && count.Add(1) <= test.times {
					return test.code
				}
				return 0
			})
			fails(t, planError(t, settings, st), test.want)
			if test.times > 1 {
				fails(t, planError(t, settings.gone(st), st), test.want)
			}
		})
	}
}

func TestASilentClusterFailsOnlyARequestForAnObject(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	st := save(t, settings)
	c.behind(always(503))
	for _, settings := range []Settings{settings, settings.unknown()} {
		p := plan(t, settings, st)
		fails(t, answers(t, p.Session, p.ref, map[bool]string{false: closed, true: "503 403 403"}[settings.Unknown]), "503", GoneVar+"="+st.ID)
	}

	// It comes back within the wait, once as itself and once as a successor.
	for uid, want := range map[string]string{"one": open, "two": closed} {
		c.behind(always(503))
		p := plan(t, settings.with("wait", "1m"), st)
		c.uid.Store(uid)
		time.AfterFunc(300*time.Millisecond, func() { c.behind(always(0)) })
		_ = answers(t, p.Session, p.ref, want)
		s, _, err := p.apply(t, settings)
		if uid == "two" {
			fails(t, err, "lead to another")
			continue
		}
		_ = answers(t, s, p.ref, open)
	}
}

func TestSettingsThatLeadNowhereYetPlanOnTheStub(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	down, mock := c.settings(t).with("wait", "1h"), c.settings(t)
	mock.Invalid = diagnose.Usage("cluster_ca_certificate must be PEM")
	st := save(t, down)
	c.Close()
	for want, settings := range map[string]Settings{"cannot reach": down, "must be PEM": mock} {
		p := plan(t, settings, nil)
		if len(p.warnings) != 1 {
			t.Fatalf("got the warnings %v", p.warnings)
		}
		fails(t, p.warnings[0].Err, want)
		fails(t, answers(t, p.Session, p.ref, closed), want)
		// A destroy, which saves nothing first.
		_, _, err := start(t, settings).Connect(t.Context(), p.ref)
		check(t, err)
	}
	_, _, err := start(t, mock).Save(t.Context(), nil, NothingPending)
	fails(t, err, "must be PEM")
	fails(t, planError(t, mock, st), "must be PEM")
}

func TestAClusterThatWasOffMayComeBackAsAnother(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	off := plan(t, settings.empty(), save(t, settings)).state
	c.Close()
	successor := newCluster(t, "two").settings(t)
	for _, atPlan := range []Settings{settings.unknown(), successor} {
		p := plan(t, atPlan, off)
		// An object that the last apply failed to delete is not looked for in the successor.
		fails(t, answers(t, p.Session, p.ref, closed), GoneVar+"="+off.ID)
		_, next, err := p.apply(t, successor)
		check(t, err)
		if next.Off || next.ID == off.ID || next.UID != "two" {
			t.Errorf("got %+v", next)
		}
	}
}

func TestGoneCoversOneOutageAfterTheWholeWait(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	st := save(t, settings)
	settings.ClusterGone = st.ID

	c.behind(always(503))
	time.AfterFunc(3*time.Second, func() { c.behind(always(0)) })
	p := plan(t, settings.with("wait", "1m"), st)
	_ = answers(t, p.Session, p.ref, open)

	c.Close()
	p = plan(t, settings, st)
	warnings, err := start(t, settings).CheckDestroy(t.Context(), p.state, p.pending)
	check(t, err)
	fails(t, warnings[0].Err, "leave the state")
	_, next, err := p.apply(t, settings)
	check(t, err)
	p = plan(t, settings, next)
	fails(t, p.warnings[0].Err, "not the recorded cluster")
	fails(t, answers(t, p.Session, p.ref, closed), GoneVar+"="+next.ID)
}

func TestGoneNeedsARefreshAndDeletesNothingFromAnotherCluster(t *testing.T) {
	t.Parallel()
	st := save(t, newCluster(t, "one").settings(t))
	other := newCluster(t, "two").settings(t).gone(st)
	_ = answers(t, start(t, other), plan(t, other, st).ref, closed)

	unrefreshed := start(t, other)
	unrefreshed.SetState(st)
	_, _, err := unrefreshed.Plan(t.Context())
	fails(t, err, "-refresh=false")
	_, err = start(t, other).CheckDestroy(t.Context(), st, NothingPending)
	fails(t, err, "-refresh=false")
}

func TestAnApplyStopsIfTheGoneClusterIsAlive(t *testing.T) {
	for _, uid := range []string{"one", ""} {
		settings := newCluster(t, uid).settings(t)
		st := save(t, settings)
		_, _, err := plan(t, settings.unknown().gone(st), st).apply(t, settings.gone(st))
		fails(t, err, "it is alive", "state push")
	}
}

// A run with -refresh=false finds the first plan's ref in the state.
func TestARefThatNamesNoClusterLeadsToNone(t *testing.T) {
	settings := newCluster(t, "one").settings(t)
	fails(t, answers(t, start(t, settings), plan(t, settings.unknown(), nil).ref, closed), "without -refresh=false")
}

func TestGoneNeverCoversARefusalOrAFailedMint(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	st := save(t, settings)
	c.expired.Store(true)
	fails(t, planError(t, settings.gone(st), st), "401")

	c.Close()
	delete(settings.Spec, "token")
	fails(t, planError(t, settings.with("command", "./no-such-plugin").gone(st), st), "no-such-plugin")
	// The way on for settings that no longer open.
	p := plan(t, settings.empty().gone(st), st)
	_ = answers(t, p.Session, p.ref, emptied)
}

func TestAKubeconfigThatThisApplyWouldWriteIsPassedAsText(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	content := fmt.Sprintf(`{"current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
		"clusters": [{"name": "a", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}],
		"users": [{"name": "a", "user": {"token": %q}}]}`, c.URL, goodToken)
	path := testutil.WriteFile(t, settings.Env.Abs("kubeconfig"), content)
	settings.Spec = spec.Spec{"config_path": "kubeconfig"}
	st := save(t, settings)

	// A fresh checkout, with and without the file's resource as `after`.
	check(t, os.Remove(path))
	for _, settings := range []Settings{settings, settings.unknown("after")} {
		fails(t, planError(t, settings, st), "pass its content as kubeconfig")
	}
	settings.Spec = spec.Spec{"kubeconfig": content}
	p := plan(t, settings, st)
	_ = answers(t, p.Session, p.ref, open)
}
