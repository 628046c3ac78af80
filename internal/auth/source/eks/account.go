package eks

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/text"
)

// accountOf does what EKS does with a token: it sends the presigned GetCallerIdentity request that the token holds.
// The signature covers the cluster's name, so STS also refuses a token that was made for another cluster.
func accountOf(ctx context.Context, in source.Input, token string) (string, error) {
	encoded, prefixed := strings.CutPrefix(token, tokenPrefix)
	address, _ := text.DecodeBase64(encoded)
	u, err := url.Parse(string(address))
	if !prefixed || err != nil || !strings.HasPrefix(u.Host, "sts") || u.Query().Get("Action") != "GetCallerIdentity" {
		return "", errors.New("it is not an EKS token")
	}
	c, err := newCaller(in)
	if err != nil {
		return "", err
	}
	cfg, err := c.loadConfig(ctx)
	if err != nil {
		return "", c.explain(err)
	}
	type identity struct {
		GetCallerIdentityResponse struct{ GetCallerIdentityResult struct{ ARN string } }
	}
	client := issuer.New("STS", cfg.ca)
	header := http.Header{"Accept": {"application/json"}, clusterHeader: {cmp.Or(c.clusterID, c.cluster)}}
	reply, err := issuer.Call[identity](ctx, client, issuer.JSONCall{URL: u.String(), Header: header})
	if err != nil {
		return "", client.Explain(err, "")
	}
	caller, err := arn.Parse(reply.GetCallerIdentityResponse.GetCallerIdentityResult.ARN)
	if strings.HasPrefix(caller.Resource, "assumed-role/") {
		caller.Resource = path.Dir(caller.Resource) // all sessions of one role are one account
	}
	return caller.String(), err
}
