package vault

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	st "github.com/kubemint/kubemint/internal/auth/source/sourcetest"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// fakeVault gives leases of an hour, to Vault tokens that last a minute.
func fakeVault(usesLeft int, lookups *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/auth/jwt/login":
			st.Respond(w, http.StatusOK, st.Object{"auth": st.Object{"client_token": "login", "lease_duration": 60}})
		case "/v1/auth/token/lookup-self":
			lookups.Add(1)
			st.Respond(w, http.StatusOK, st.Object{"data": st.Object{"ttl": 60, "num_uses": usesLeft}})
		case "/v1/kubernetes/creds/app":
			data := st.Object{"service_account_token": "for-" + r.Header.Get("X-Vault-Token")}
			st.Respond(w, http.StatusOK, st.Object{"lease_duration": 3600, "data": data})
		}
	}
}

func TestACredentialEndsWithTheVaultToken(t *testing.T) {
	for name, test := range map[string]struct {
		key      string
		usesLeft int
		lookups  int64
	}{
		"a login": {"jwt", 0, 0}, "a token": {"vault_token", 0, 3}, "a token with few uses": {"vault_token", 5, 1},
	} {
		var lookups atomic.Int64
		address := st.ServePlain(t, fakeVault(test.usesLeft, &lookups))
		in := st.Input(t, spec.Spec{"vault_address": address, "role": "app", test.key: "proof"})
		for range 3 {
			c, err := st.Open(t, Kind, in).Source.Credential(t.Context())
			if err != nil || c.Expiry.IsZero() || time.Until(c.Expiry) > time.Minute {
				t.Errorf("%s: the credential ends at %s, %v", name, c.Expiry, err)
			}
		}
		if lookups.Load() != test.lookups {
			t.Errorf("%s: %d look-ups", name, lookups.Load())
		}
		st.Rereads(t, Kind, st.Input(t, spec.Spec{"vault_address": address, "role": "app", test.key + "_file": "proof"}), "proof")
	}
}

func TestTheLastUseIsWarnedOf(t *testing.T) {
	in := st.Input(t, spec.Spec{"role": "app"}, "VAULT_ADDR="+st.ServePlain(t, fakeVault(-1, new(atomic.Int64))), "VAULT_TOKEN=t")
	var warning error
	in.Warn = func(err error) { warning = err }
	st.Mints(t, Kind, in, "for-t")
	st.Reports(t, warning, 1, "no uses left")
}

func TestAStandbyThatIsBehindIsAskedAgain(t *testing.T) {
	var caughtUp atomic.Bool
	address := st.ServePlain(t, func(w http.ResponseWriter, r *http.Request) {
		if !caughtUp.Swap(true) {
			w.WriteHeader(http.StatusPreconditionFailed)
			return
		}
		fakeVault(0, new(atomic.Int64))(w, r)
	})
	st.Mints(t, Kind, st.Input(t, spec.Spec{"vault_address": address, "role": "app", "vault_token": "t"}), "for-t")
}

func TestTheVariablesOfACA(t *testing.T) {
	address, ca := st.Serve(t, fakeVault(0, new(atomic.Int64)))
	s := spec.Spec{"vault_address": address, "role": "app", "vault_token": "t"}
	for _, variable := range []string{"VAULT_CACERT=cas/vault.pem", "VAULT_CAPATH=cas", "BAO_CACERT_BYTES=" + ca} {
		in := st.Input(t, s, variable)
		st.Write(t, in, "cas/vault.pem", ca)
		st.Mints(t, Kind, in, "for-t")
	}
	st.Fails(t, Kind, st.Input(t, s, "VAULT_CAPATH=missing"), 2, "VAULT_CAPATH")
	st.Fails(t, Kind, st.Input(t, s), 1, "issuer_ca_certificate")
}

func TestAnARNHintsAtRoleARN(t *testing.T) {
	_, err := spec.Schema{{Keys: Kind.Keys}}.Parse(spec.Spec{"role": "arn:aws:iam::123456789012:role/deployer"})
	st.Reports(t, err, 2, "role_arn")
}
