package eks

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/kubemint/kubemint/credential"
)

const (
	tokenPrefix   = "k8s-aws-v1."
	clusterHeader = "X-K8s-Aws-Id"
	// emptyHash is the SHA-256 of a request without a body.
	emptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	// EKS takes a token for 15 minutes, whatever X-Amz-Expires says. One is left for clocks that differ.
	tokenLife = 14 * time.Minute
)

func (c *caller) Credential(ctx context.Context) (credential.Credential, error) {
	s, err := c.newSigner(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	return s.token(ctx, cmp.Or(c.clusterID, c.cluster), time.Now())
}

func (s signer) token(ctx context.Context, cluster string, now time.Time) (credential.Credential, error) {
	address := "https://" + s.sts + "/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60"
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return credential.Credential{}, err
	}
	req.Header.Set(clusterHeader, cluster)
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, s.keys, req, emptyHash, "sts", s.region, now)
	c := credential.Credential{Token: tokenPrefix + base64.RawURLEncoding.EncodeToString([]byte(signed)), Expiry: now.Add(tokenLife)}
	if s.keys.CanExpire && s.keys.Expires.Before(c.Expiry) {
		c.Expiry = s.keys.Expires
	}
	return c, err
}
