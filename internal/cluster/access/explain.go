package access

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kubemint/kubemint/broker"
	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// UserProblem returns what is wrong with the kubeconfig's user, even if kubemint can work with it.
func (a *Access) UserProblem() error { return a.identity.UserProblem }

// UserFiles returns the kubeconfig's files, if its own user is the source.
func (a *Access) UserFiles() []string {
	if len(SourceKeys(a.request.Spec)) > 0 || StandsAlone(a.request.Spec) {
		return nil
	}
	return Paths(a.request.Spec.Get(PathKey), a.request.Env)
}

// Explain adds to a failure what only a look at the cluster's clock, or at the kubeconfig, shows.
func (a *Access) Explain(ctx context.Context, err error) error {
	expired := diagnose.Has[*claims.ExpiredError](err)
	if expired && a.Cluster.Server != "" {
		contact, _ := a.Client().Probe(ctx)
		if clock := claims.Clock(contact.Ahead); clock != nil && contact.Ahead > 0 {
			return fmt.Errorf("%s, by a wrong clock: %w", err.Error(), clock)
		}
	}
	if a.identity.UserProblem != nil && (expired || kube.Code(err) == http.StatusUnauthorized) {
		fault := diagnose.Explain(a.identity.UserProblem)
		return diagnose.Failure("%w", err).Fix("Also, %s.\n%s", fault.Cause, fault.Remedy)
	}
	return err
}

// Mint gets a new credential and leaves the cache as it is. The client speaks with that credential.
func (a *Access) Mint(ctx context.Context) (credential.Credential, *kube.Client, error) {
	uncached, err := broker.New(a.identity.Source, broker.Config{})
	if err != nil {
		return credential.Credential{}, nil, err
	}
	c, err := uncached.Credential(ctx)
	client := kube.NewClient(kube.NewTransport(a.Target(), kube.Fixed(c)))
	return c, client, withLoginCommand(ctx, a.identity, a.request, err)
}
