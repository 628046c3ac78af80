package session

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/testutil"
)

const annsToken = goodToken + "-given@ann"

// renewing returns settings for a new machine, with ann's token and a source that signs in as user.
func (c *fakeCluster) renewing(t *testing.T, user string) Settings {
	s := c.settings(t).with("token", annsToken)
	s.Env.Vars = append(s.Env.Vars, "MINTED="+goodToken+"-minted@"+user)
	s.Renew = &RenewSettings{Partial: clusterstate.Partial{Known: spec.Spec{"token_env": "MINTED"}}}
	return s
}

func (c *fakeCluster) refuse(token string) {
	c.behind(func(r *http.Request) int {
		if r.Header.Get("Authorization") == "Bearer "+token {
			return http.StatusUnauthorized
		}
		return 0
	})
}

func TestASourceThatIsNotProvenIsNotRecorded(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	p := plan(t, c.renewing(t, "ann"), nil)
	c.refuse(annsToken)
	bens := c.renewing(t, "ben")
	_, st, err := p.apply(t, bens)
	fails(t, err, "401")
	if st.Spec["token_env"] != "" || !slices.Contains(st.Withheld, "token") || st.UID != "one" {
		t.Errorf("the state has %s", st.JSON())
	}
	if kubeconfig := testutil.Must(os.ReadFile(bens.Env.Abs(st.KubeconfigPath)))(t); strings.Contains(string(kubeconfig), "MINTED") {
		t.Errorf("the kubeconfig signs in as ben: %s", kubeconfig)
	}

	s, _, err := p.apply(t, c.renewing(t, "ann"))
	check(t, err)
	_ = answers(t, s, p.ref, "200 200 200")
}

func TestThePlansMachineRecordsTheSourceAfterTheTokenHasExpired(t *testing.T) {
	t.Parallel()
	for user, recorded := range map[string]string{"ann": "MINTED", "ben": ""} {
		c := newCluster(t, "one")
		settings := c.renewing(t, user)
		p := plan(t, settings, nil)
		c.refuse(annsToken)
		_, st, err := p.apply(t, settings)
		if (err == nil) != (recorded != "") || st != nil && st.Spec["token_env"] != recorded {
			t.Errorf("as %s: got %v, and the state %+v", user, err, st)
		}
	}
}

func TestAnUnknownTokenIsReplacedOnlyByASourceThatTheLastRunSwitchedTo(t *testing.T) {
	t.Parallel()
	for user, want := range map[string]string{"ann": goodToken + "-minted@ann", "ben": annsToken} {
		c := newCluster(t, "one")
		settings := c.renewing(t, user)
		settings.RememberSecrets = true
		st := save(t, settings)
		c.behind(func(r *http.Request) int {
			if got := r.Header.Get("Authorization"); got != "Bearer "+want {
				t.Errorf("with a source of %s's, the plan sent %s", user, got)
			}
			return 0
		})
		p := plan(t, settings.unknown(), st)
		_ = answers(t, p.Session, p.ref, readOnly)
	}
}
