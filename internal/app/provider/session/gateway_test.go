package session

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

func TestAGatewaysAnswerForADeletedClusterCountsAsGoneAfterTheWholeWait(t *testing.T) {
	t.Parallel()
	for _, code := range []int{403, 404, 530} {
		t.Run(http.StatusText(code), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "one")
			settings := c.settings(t)
			st := save(t, settings)
			c.behind(always(code))
			p := plan(t, settings.gone(st), st)
			_ = answers(t, p.Session, p.ref, emptied)

			// The gateway's agent was only away.
			time.AfterFunc(time.Second, func() { c.behind(always(0)) })
			p = plan(t, settings.with("wait", "1m").gone(st), st)
			_ = answers(t, p.Session, p.ref, open)
		})
	}
}

func TestAUIDThatCannotBeCheckedIsKeptAndNamed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	st := save(t, settings)
	c.uid.Store("")
	p := plan(t, settings, st)
	if p.state.UID != "one" || len(p.warnings) != 1 {
		t.Fatalf("got the UID %q and the warnings %v", p.state.UID, p.warnings)
	}
	fails(t, p.warnings[0].Err, "cannot read", "kube-system")

	// The administrator who applies that plan can check it.
	c.uid.Store("two")
	_, _, err := p.apply(t, settings)
	fails(t, err, "at the same address", "the UID two, and not one")
}

func TestAClusterOutOfReachIsNamedAtOnceWithTheNetworksRemedyFirst(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	st := save(t, settings)
	c.Close()
	for _, settings := range []Settings{settings, settings.unknown()} {
		var told string
		settings.Tell = func(note string) { told += note }
		p := plan(t, settings, st)
		if !strings.Contains(told, "waits up to 2s") || !strings.Contains(told, "VPN") || strings.Contains(told, GoneVar) {
			t.Errorf("the note is %q", told)
		}
		_, err := p.chosen.Access(t.Context())
		if first, _, _ := strings.Cut(diagnose.Explain(err).Remedy, "\n"); !strings.Contains(first, "VPN") {
			t.Errorf("the first remedy is %q", first)
		}
	}
}

func TestOnlyThePlansDeclarationCountsAtApply(t *testing.T) {
	t.Parallel()
	settings, successor := newCluster(t, "one").settings(t), newCluster(t, "two").settings(t)
	st := save(t, settings)
	_, _, err := plan(t, settings.unknown(), st).apply(t, successor.gone(st))
	fails(t, err, "the state records", "lead to another")

	// That apply would destroy the old cluster before it first needs the plugin.
	missing := settings.with("token", "").with("command", "no-such-plugin").unknown("host").gone(st)
	fails(t, planError(t, missing, st), "no-such-plugin", "not on PATH")
}
