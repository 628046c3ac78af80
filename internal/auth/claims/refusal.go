package claims

import (
	"slices"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// tolerableSkew is what Kubernetes allows a service account's token.
const tolerableSkew = time.Minute

// usualAudiences are what distributions give their API servers, besides the issuer's own name.
var usualAudiences = []string{"https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local", "kubernetes.default.svc",
	"api", "k3s", "rke2"}

// Clock returns an error if this machine's clock is too far ahead of the cluster's, or behind it.
func Clock(ahead time.Duration) error {
	if ahead.Abs() <= tolerableSkew {
		return nil
	}
	side := "ahead of"
	if ahead < 0 {
		side = "behind"
	}
	return diagnose.Failure("this machine's clock is %s %s the cluster's", Span(ahead.Round(time.Minute)), side).
		Fix("Set the clock, and keep it right with NTP. A virtual machine or WSL often lags after sleep.")
}

// WhyRefused gives the likeliest cause of a 401, which the server never states.
// This machine's clock is that far ahead of the server's.
func WhyRefused(c credential.Credential, ahead time.Duration) error {
	all := Of(c)
	if len(all) == 0 {
		return diagnose.Failure("no credential was sent")
	}
	f, there := all[0], time.Now().Add(-ahead)
	what := "the token"
	if f.Type == Certificate {
		what = "the client certificate"
	}
	untimely := f.Expired(there) || f.NotBefore.After(there) || f.Type == EKS && f.IssuedAt.After(there.Add(tolerableSkew))
	switch {
	case untimely && Clock(ahead) != nil:
		return Clock(ahead)
	case f.Expired(there):
		return diagnose.Failure("%s %s", what, f.Lifetime(there)).Fix(ExpiredRemedy)
	case f.NotBefore.After(there):
		return diagnose.Failure("%s is %s", what, f.Lifetime(there)).Fix("Its issuer's clock is ahead of the cluster's.")
	case f.ServiceAccount != "" && len(f.Audience) > 0 && !slices.ContainsFunc(f.Audience, f.isUsualAudience):
		return diagnose.Failure("the token seems to have the wrong audience: %.200q", strings.Join(f.Audience, ", ")).
			Fix("Request one without an audience, or with one of the API server's --api-audiences.")
	case f.ServiceAccount != "":
		return diagnose.Failure("the token of service account %.64s/%.200s has not expired", f.Namespace, f.ServiceAccount).
			Fix("It is from another cluster, or that account, or the pod or Secret that it was bound to, has been deleted or recreated.")
	case f.Type == JWT:
		return diagnose.Failure("the token has not expired, and has the issuer %.200q and the audience %.200q", f.Issuer,
			strings.Join(f.Audience, ", ")).
			Fix("The API server must trust that issuer and list that audience. " +
				"If it is the wrong audience, set {client_id}, {audience} or {token_type}.")
	case f.Type == EKS:
		return diagnose.Failure("the token was signed with AWS key %.30s in %.30s", f.AccessKeyID, f.Region).
			Fix("Give that key's user or role an access entry on the cluster, and check {cluster_name}, {profile} and {role_arn}.")
	case f.Type == Certificate:
		return diagnose.Failure("%s of %.200q has not expired, and was signed by %.200q", what, f.Subject, f.Issuer).
			Fix("That is not this cluster's client CA. If the cluster was recreated, fetch its kubeconfig again.")
	}
	return diagnose.Failure("the token is opaque, so only its issuer knows why").Fix("Check that it is current and belongs to this cluster.")
}

// ExpiredRemedy is for a credential that has ended.
const ExpiredRemedy = "Replace it, or use a source that renews. If it should be current, check this machine's clock."

func (f Info) isUsualAudience(audience string) bool {
	return audience == f.Issuer || slices.Contains(usualAudiences, audience)
}
