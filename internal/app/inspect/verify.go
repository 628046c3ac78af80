package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

// A Trust is what the user named to verify against. Nothing is ever taken from
// the token: its forger would name an issuer of their own.
type Trust struct {
	Issuer string
	JWKS   string // a file or a URL; it replaces the issuer's own keys
	CA     string
}

// Verify checks the signature of the report's JWT and, if the trust names one, its issuer.
func (r *Report) Verify(ctx context.Context, trust Trust) error {
	i := slices.IndexFunc(r.Credentials, func(item Item) bool { return item.Type == claims.JWT })
	if i < 0 {
		return diagnose.Failure("only a JWT can be verified, and there is none").Fix("`kubemint doctor` asks the cluster.")
	}
	keys, err := trust.keys(ctx)
	if err != nil {
		return err
	}
	item := &r.Credentials[i]
	item.Signature = Invalid
	if _, err := keys.VerifySignature(ctx, item.token); err != nil {
		return diagnose.Failure("none of those keys signed the token")
	}
	if trust.Issuer != "" && item.Issuer != trust.Issuer {
		return diagnose.Failure("the token's issuer is not %s", trust.Issuer)
	}
	item.Signature = Verified
	return nil
}

func (t Trust) keys(ctx context.Context) (*oidc.StaticKeySet, error) {
	const remedy = "Check --issuer or --jwks. `kubectl get --raw /openid/v1/jwks` gives a cluster's own keys."
	client, where := issuer.New("the token's keys", t.CA), t.JWKS
	if where == "" {
		provider, err := oidc.NewProvider(client.Context(ctx), t.Issuer)
		if err != nil {
			return nil, client.Explain(err, remedy)
		}
		var found struct {
			JWKS string `json:"jwks_uri"`
		}
		if _ = provider.Claims(&found); !strings.Contains(found.JWKS, "://") {
			return nil, client.Explain(errors.New("the issuer publishes none"), remedy)
		}
		where = found.JWKS
	}
	var set struct{ Keys []json.RawMessage }
	if strings.Contains(where, "://") {
		var err error
		set, err = issuer.Call[struct{ Keys []json.RawMessage }](ctx, client, issuer.JSONCall{URL: where})
		if err != nil {
			return nil, client.Explain(err, remedy)
		}
	} else if text, err := fsutil.ReadText(where); err != nil {
		return nil, environ.FileError("--jwks", err)
	} else {
		_ = json.Unmarshal([]byte(text), &set)
	}
	// One by one, so that a key of an unknown type does not spoil the others.
	keys := &oidc.StaticKeySet{}
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	if len(keys.PublicKeys) == 0 {
		return nil, diagnose.Usage("the JWKS holds no public key").Fix(remedy)
	}
	return keys, nil
}
