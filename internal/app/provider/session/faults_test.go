package session

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// failFor answers the first requests for a path's ending with code.
func failFor(ending string, code int, times int32) func(*http.Request) int {
	var count atomic.Int32
	return func(r *http.Request) int {
		if strings.HasSuffix(r.URL.Path, ending) && count.Add(1) <= times {
			return code
		}
		return 0
	}
}

func TestAFailureNeverHidesASuccessorAtTheSameAddress(t *testing.T) {
	t.Parallel()
	const always = 1000
	for name, test := range map[string]struct {
		code            int
		atPlan, atApply int32
		want            string
	}{
		"once at plan":        {503, 1, 0, "lead to another"},
		"once at apply":       {503, 0, 1, "lead to another"},
		"throughout the plan": {503, always, 0, "cannot tell which cluster"},
		"throughout an apply": {503, 0, always, "cannot tell which cluster"},
		"no kube-system yet":  {404, 0, always, "cannot tell which cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "one")
			settings := c.settings(t)
			memory := save(t, settings, nil)
			c.behind(failFor("/kube-system", test.code, test.atPlan))
			ref, _, err := start(t, settings.unknown(), memory).Plan(t.Context())
			if err == nil {
				c.uid.Store("two")
				c.behind(failFor("/kube-system", test.code, test.atApply))
				_, _, err = start(t, settings, nil).Connect(t.Context(), ref)
			}
			fails(t, err, test.want)
		})
	}
}

func TestAGatewaysOwn404IsNoAbsence(t *testing.T) {
	c := newCluster(t, "one")
	s := start(t, c.settings(t), nil)
	ref := plan(t, s)
	// An API server's 404 for a group that it lacks is plain text too.
	c.behind(failFor(object, 404, 2))
	answers(t, s, ref, 404, 404)

	c.behind(func(r *http.Request) int { return map[string]int{object: 404, "/api": 403}[r.URL.Path] })
	answers(t, s, ref, 404, 404)

	c.behind(func(*http.Request) int { return 404 })
	answers(t, s, ref, 503, 503)
}

// The engines skip Save if the settings turn out unchanged, which a new secret leaves them.
func TestAnApplyStoresTheSecretThatItsChangeRotated(t *testing.T) {
	settings := newCluster(t, "one").settings(t)
	memory := save(t, settings, nil)
	ref := plan(t, start(t, settings.unknown(), memory))
	check(t, serve(t, start(t, settings.with("token", goodToken+"-2"), nil), ref).Close())
	secrets, err := start(t, settings, memory).loadSecrets(t.Context(), memory)
	if err != nil || secrets["token"] != goodToken+"-2" {
		t.Errorf("got %v, %v", secrets, err)
	}
}

func TestAPlanWarnsOfAnotherClusterThanTheRememberedOne(t *testing.T) {
	first, second := newCluster(t, "one"), newCluster(t, "two")
	memory := save(t, first.settings(t), nil)
	warningsFor := func(settings Settings) []Warning {
		_, warnings, err := start(t, settings, memory).Plan(t.Context())
		check(t, err)
		return warnings
	}
	if got := append(warningsFor(first.settings(t)), warningsFor(second.settings(t).gone(memory))...); len(got) > 0 {
		t.Errorf("got the warnings %v", got)
	}
	got := warningsFor(second.settings(t))
	if len(got) != 1 {
		t.Fatalf("got the warnings %v", got)
	}
	fails(t, got[0].Err, first.URL, second.URL)
}

func TestTheNextPlanNamesAReleaseIfCloseWasSkipped(t *testing.T) {
	t.Parallel()
	settings := newCluster(t, "one").settings(t)
	memory := save(t, settings, nil)
	ref := plan(t, start(t, settings, memory))
	// A stand-in fails a look-up with no hold.
	e := serve(t, start(t, settings.unknown(), nil), ref)
	defer e.Close()
	call(t, e.Helm, http.MethodGet, helmLookUp)

	for _, next := range []Settings{settings, settings.with("token", "refused")} {
		_, warnings, _ := start(t, next, memory).Plan(t.Context())
		if len(warnings) != 1 {
			t.Fatalf("got the warnings %v", warnings)
		}
		fails(t, warnings[0].Err, "default/web", "may be orphaned")
	}

	check(t, serve(t, start(t, settings, nil), ref).Close())
	_, warnings, err := start(t, settings, memory).Plan(t.Context())
	if err != nil || len(warnings) > 0 {
		t.Errorf("after the next apply, got %v, %v", warnings, err)
	}
}
