package renew_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/app/provider/renew"
	st "github.com/kubemint/kubemint/internal/auth/source/sourcetest"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// mockCluster takes the token "user|group|serial" for that user. Once expired is set, it refuses the serial "old".
func mockCluster(t *testing.T, expired *atomic.Bool) *kube.Target {
	address, ca := st.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "|")
		if len(parts) != 3 || expired.Load() && parts[2] == "old" || r.Header.Get("Impersonate-User") != "" {
			st.Respond(w, http.StatusUnauthorized, st.Object{"kind": "Status", "code": http.StatusUnauthorized})
			return
		}
		st.Respond(w, http.StatusCreated, st.Object{"status": st.Object{"userInfo": st.Object{"username": parts[0], "groups": parts[1:2]}}})
	})
	return &kube.Target{Cluster: credential.Cluster{Server: address, CA: []byte(ca)}, As: kube.Impersonation{UserName: "someone"}}
}

func pair(t *testing.T, cluster *kube.Target, token, minted string) renew.Pair {
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{"MINTED=" + minted, environ.CacheDirVar + "=" + t.TempDir()}}
	return renew.Pair{Token: token, Cluster: cluster, Source: access.Request{Spec: spec.Spec{"token_env": "MINTED"}, Env: env}}
}

func TestOnlyTheSameAccountPasses(t *testing.T) {
	const role = "arn:aws:sts::1:assumed-role/"
	cluster := mockCluster(t, new(atomic.Bool))
	for _, c := range []struct{ token, minted, doubt string }{
		{"ann|dev|old", "ann|dev|new", ""},
		{role + "ci/one|dev|old", role + "ci/two|dev|new", ""},
		{role + "ci/one|dev|old", role + "admin/one|dev|new", "assumed-role/ci (dev), but renew signs in as " + role + "admin"},
		{"ann|dev|old", "ben|dev|new", "belongs to ann (dev), but renew signs in as ben (dev)"},
		{"ann|dev|old", "ann|admins|new", "renew signs in as ann (admins)"},
		{"ann|dev|old", "garbage", "was not recognised"},
		{"ann|dev|old", "", "the source in renew has failed"},
	} {
		verdict := pair(t, cluster, c.token, c.minted).Compare(t.Context(), renew.Owner{})
		if (verdict.Doubt == nil) != (c.doubt == "") || verdict.Doubt != nil && !strings.Contains(verdict.Doubt.Error(), c.doubt) {
			t.Errorf("%s and %s: got %v, want %q", c.token, c.minted, verdict.Doubt, c.doubt)
		}
	}
	if verdict := pair(t, nil, "ann|dev|old", "ann|dev|new").Compare(t.Context(), renew.Owner{}); verdict.Doubt == nil {
		t.Error("the two passed with nobody to ask")
	}
}

func TestThePlansAnswerOutlivesOnlyItsOwnToken(t *testing.T) {
	var expired atomic.Bool
	cluster := mockCluster(t, &expired)
	planned := pair(t, cluster, "ann|dev|old", "ann|dev|new").Compare(t.Context(), renew.Owner{}).Owner
	if saved, _ := json.Marshal(planned); strings.Contains(string(saved), "|old") {
		t.Errorf("the plan holds the token: %s", saved)
	}
	expired.Store(true)
	verdict := pair(t, cluster, "ann|dev|old", "ann|dev|new").Compare(t.Context(), planned)
	if verdict.Doubt != nil {
		t.Errorf("a saved plan: %v", verdict.Doubt)
	}
	verdict = pair(t, cluster, "ann|dev|old", "ben|dev|new").Compare(t.Context(), planned)
	if verdict.Doubt == nil || verdict.OnlySourceWorks {
		t.Errorf("a saved plan on ben's runner: %+v", verdict)
	}
	verdict = pair(t, cluster, "ben|dev|old", "ann|dev|new").Compare(t.Context(), planned)
	if verdict.Doubt == nil || !verdict.OnlySourceWorks {
		t.Errorf("another token at apply: %+v", verdict)
	}
}
