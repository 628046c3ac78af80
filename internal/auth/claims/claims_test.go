package claims_test

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestWhyRefused(t *testing.T) {
	soon, past := time.Now().Add(time.Hour).Unix(), time.Now().Add(-4*time.Minute).Unix()
	for _, tc := range []struct {
		claims string
		ahead  time.Duration
		want   string
	}{
		{fmt.Sprintf(`{"exp": %d}`, past), 0, "the token expired 4m ago"},
		{fmt.Sprintf(`{"exp": %d}`, soon), -2 * time.Hour, "clock is 2h behind the cluster's"},
		{`{"sub": "system:serviceaccount:a:b", "aud": "vault"}`, 0, `wrong audience: "vault"`},
		{`{"sub": "system:serviceaccount:a:b", "aud": ["api"]}`, 0, "service account a/b has not expired"},
		{`{"iss": "https://id", "aud": ["x", "y"], "exp": "odd"}`, 0, `the issuer "https://id" and the audience "x, y"`},
	} {
		token := "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(tc.claims)) + ".c2ln"
		testutil.Fails(t, claims.WhyRefused(credential.Credential{Token: token}, tc.ahead), 1, tc.want)
	}
}
