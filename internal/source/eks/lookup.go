package eks

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/issuer"
	"github.com/kubemint/kubemint/internal/source"
)

type description struct {
	Cluster struct {
		Endpoint, Status     string
		CertificateAuthority struct{ Data []byte }
	}
}

// lookUp calls DescribeCluster without the SDK's EKS client, which would add a
// millisecond to the start of every command.
func lookUp(ctx context.Context, in source.Input) (credential.Cluster, error) {
	c, err := newCaller(in)
	if err != nil {
		return credential.Cluster{}, err
	}
	s, err := c.signIn(ctx)
	if err != nil {
		return credential.Cluster{}, err
	}
	vars := c.env.Vars
	address := strings.TrimRight(cmp.Or(vars.Get("AWS_ENDPOINT_URL_EKS"), vars.Get("AWS_ENDPOINT_URL"), "https://"+s.eksHost()), "/") + "/clusters/" + c.cluster
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return credential.Cluster{}, diagnose.Usage("AWS_ENDPOINT_URL_EKS or AWS_ENDPOINT_URL is not a URL")
	}
	if err := v4.NewSigner().SignHTTP(ctx, s.keys, req, emptyHash, "eks", s.region, time.Now()); err != nil {
		return credential.Cluster{}, err
	}
	bundle, _ := fsutil.ReadText(c.env.Abs(vars.Get("AWS_CA_BUNDLE"))) // the SDK has complained if it is unreadable
	client := issuer.New("EKS", cmp.Or(c.ca, bundle))
	reply, err := issuer.Call[description](ctx, client, issuer.Request{URL: address, Header: req.Header})
	switch found := reply.Cluster; {
	case client.Refused().Status == http.StatusNotFound:
		err = client.Explain(err, "Check cluster_name, region and the account. If this apply creates the cluster, pass its endpoint as `after`.")
	case err != nil:
		err = client.Explain(err, "Allow this identity eks:DescribeCluster, or set host and cluster_ca_certificate.")
	case found.Endpoint == "":
		err = diagnose.Failure("EKS cluster %s has no endpoint; it is %s", c.cluster, found.Status).Fix("If this apply creates it, pass its endpoint as `after`.")
	}
	return credential.Cluster{Server: reply.Cluster.Endpoint, CA: reply.Cluster.CertificateAuthority.Data}, err
}

func (s session) eksHost() string {
	name := "eks"
	switch {
	case !s.fips, strings.HasPrefix(s.region, "us-gov-"): // GovCloud's ordinary host is the FIPS one
	case s.domain == "amazonaws.com":
		name = "fips.eks"
	default:
		name = "eks-fips"
	}
	return name + "." + s.region + "." + s.domain
}
