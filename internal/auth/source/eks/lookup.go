package eks

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

type description struct {
	Cluster struct {
		ID, Endpoint, Status string
		OutpostConfig        *struct{}
		CertificateAuthority struct{ Data []byte }
	}
}

const afterRemedy = "If this apply creates the cluster, pass its endpoint as the module's variable `after`."

// lookUp calls DescribeCluster without the SDK's EKS client, which would add a
// millisecond to the start of every command.
func lookUp(ctx context.Context, in source.Input) (credential.Cluster, error) {
	c, err := newCaller(in)
	if err != nil {
		return credential.Cluster{}, err
	}
	s, err := c.newSigner(ctx)
	if err != nil {
		return credential.Cluster{}, err
	}
	address := strings.TrimRight(cmp.Or(s.eksEndpoint, "https://"+s.eksHost()), "/") + "/clusters/" + c.cluster
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return credential.Cluster{}, diagnose.Usage("AWS_ENDPOINT_URL_EKS, AWS_ENDPOINT_URL or the profile's endpoint_url is not a URL")
	}
	if err := v4.NewSigner().SignHTTP(ctx, s.keys, req, emptyHash, "eks", s.region, time.Now()); err != nil {
		return credential.Cluster{}, err
	}
	client := issuer.New("EKS", s.ca)
	reply, err := issuer.Call[description](ctx, client, issuer.JSONCall{URL: address, Header: req.Header})
	found := reply.Cluster
	switch {
	case client.LastStatus().Status == http.StatusNotFound:
		err = diagnose.Failure("%w", client.Explain(err, "")).Fix("Check {cluster_name}, {region} and the account.").FixInTerraform(afterRemedy)
	case err != nil:
		err = client.Explain(err, "Allow this identity eks:DescribeCluster, or set host and cluster_ca_certificate.")
	case found.Endpoint == "":
		err = diagnose.Failure("EKS cluster %s has no endpoint; it is %s", c.cluster, found.Status).FixInTerraform(afterRemedy)
	case found.OutpostConfig != nil && found.ID != c.clusterID:
		// A recipe does not look the cluster up again, so the ID has to be in the spec.
		err = diagnose.Usage("EKS cluster %s is on Outposts, and takes only tokens that name its ID", c.cluster).
			Fix("Set {cluster_id} = %q.", found.ID)
	}
	return credential.Cluster{Server: found.Endpoint, CA: found.CertificateAuthority.Data}, err
}

func (s signer) eksHost() string {
	name := "eks"
	// GovCloud's ordinary host is the FIPS one.
	if s.fips && !strings.HasPrefix(s.region, "us-gov-") {
		name = "eks-fips"
		if s.domain == "amazonaws.com" {
			name = "fips.eks"
		}
	}
	return name + "." + s.region + "." + s.domain
}
