package credential_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/testutil"
)

func jwt(header, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(header)) + "." + encode([]byte(claims)) + ".c2ln"
}

func TestEndIsTheEarliestKnown(t *testing.T) {
	ca, err := testutil.NewCA()
	if err != nil {
		t.Fatal(err)
	}
	const header = `{"alg": "RS256"}`
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	for name, tc := range map[string]struct {
		c    credential.Credential
		want time.Time
	}{
		"opaque":            {credential.Credential{Token: "a.b.c"}, time.Time{}},
		"no claim":          {credential.Credential{Token: jwt(header, `{}`)}, time.Time{}},
		"absurd claim":      {credential.Credential{Token: jwt(header, `{"exp": 1e15}`)}, time.Time{}},
		"claim":             {credential.Credential{Token: jwt(header, `{"exp": 2000, "aud": 7}`)}, at(2000)},
		"unknown algorithm": {credential.Credential{Token: jwt(`{"alg": "new"}`, `{"exp": 2000.9}`)}, at(2000)},
		"stated earlier":    {credential.Credential{Token: jwt(header, `{"exp": 2000}`), Expiry: at(1000)}, at(1000)},
		"stated later":      {credential.Credential{Token: jwt(header, `{"exp": 2000}`), Expiry: at(3000)}, at(2000)},
	} {
		if got := tc.c.End(); !got.Equal(tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
	end := credential.Credential{Token: "opaque", Certificate: ca.Certificate}.End()
	if left := time.Until(end); left < 23*time.Hour || left > 24*time.Hour {
		t.Errorf("a certificate of a day ends in %v", left)
	}
}

func TestReplyTellsTheRenewalTime(t *testing.T) {
	zone := time.FixedZone("east", 3600)
	c := credential.Credential{Token: "t", RenewAt: time.Unix(60, 5e8).In(zone), Expiry: time.Unix(120, 0)}
	got, err := credential.Request{APIVersion: credential.V1}.Reply(c)
	const want = `{"kind":"ExecCredential","apiVersion":"client.authentication.k8s.io/v1","spec":{"interactive":false},` +
		`"status":{"expirationTimestamp":"1970-01-01T00:01:00Z","token":"t"}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestParseReply(t *testing.T) {
	wrap := func(version, status string) string {
		return `{"kind": "ExecCredential", "apiVersion": "client.authentication.k8s.io/` + version + `", "status": ` + status + `}`
	}
	for _, version := range []string{"v1", "v1beta1", "v1alpha1"} {
		c, err := credential.ParseReply([]byte(wrap(version, `{"token": "t\n", "expirationTimestamp": "1970-01-01T01:01:00+01:00"}`)))
		if err != nil || c.Token != "t" || c.Expiry.Unix() != 60 {
			t.Errorf("%s: token %q, expiry %v, error %v", version, c.Token, c.Expiry, err)
		}
	}
	for output, want := range map[string]string{
		`SECRET`:                                  "not one JSON object",
		`{"token": "SECRET"}`:                     "not an ExecCredential",
		wrap("v1", `{}`):                          "neither a token nor",
		wrap("v1", `{"token": "SE RET"}`):         "holds a space",
		wrap("v1", `{"clientKeyData": "SECRET"}`): "must come together",
		wrap("v1", `{"clientKeyData": "SECRET", "clientCertificateData": "x"}`): "not a matching PEM pair",
		wrap("v1", `{"token": "t", "expirationTimestamp": "SECRET"}`):           "RFC 3339",
	} {
		if _, err := credential.ParseReply([]byte(output)); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %q", output, err, want)
		}
	}
}

func TestFormattingHidesTheSecret(t *testing.T) {
	c := credential.Credential{Token: "SECRET", Key: "SECRET"}
	if got := fmt.Sprintf("%v %+v %#v %s", c, &c, c, []credential.Credential{c}); strings.Contains(got, "SECRET") {
		t.Error(got)
	}
}
