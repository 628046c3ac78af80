package access

import (
	"context"
	"net/http"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A User is whom a cluster takes a credential for.
type User struct {
	Username, UID string
	Groups        []string
}

// Whoami asks the cluster. One before Kubernetes 1.28 answers 404.
func Whoami(ctx context.Context, client *kube.Client) (User, error) {
	type review struct{ Status struct{ UserInfo User } }
	reply, err := kube.Send[review](ctx, client, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews", struct{}{})
	return reply.Status.UserInfo, err
}

// CheckIs fails if the cluster has seen another user than the one that narrowing or impersonation asked for.
func (u User) CheckIs(wanted string) error {
	if wanted == "" || u.Username == "" || u.Username == wanted {
		return nil
	}
	return diagnose.Failure("the cluster takes this identity for %.100q, and not for %.100q", u.Username, wanted).
		Fix("A gateway in between sets the user itself, so {as}, {service_account} and {certificate_subject} have no effect there. " +
			"Set {host} to the API server's own address, or have the gateway give you the lesser identity.")
}

// checkUser asks whom target takes c for. Some gateways drop the credential and the Impersonate headers, and act as the caller.
func checkUser(ctx context.Context, target kube.Target, c credential.Credential, wanted string) error {
	client := kube.NewClient(kube.NewTransport(target, kube.Fixed(c)))
	defer client.CloseIdleConnections()
	user, err := Whoami(ctx, client)
	switch kube.Code(err) {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return nil // the real request will report a 401 or a 403, and an old cluster cannot be asked
	}
	if err != nil {
		return err
	}
	return user.CheckIs(wanted)
}

// withUserCheck returns a narrowed source that checks each credential before anyone gets it.
func withUserCheck(narrowed credential.Source, target kube.Target, wanted string) credential.Source {
	return credential.SourceFunc(func(ctx context.Context) (credential.Credential, error) {
		c, err := narrowed.Credential(ctx)
		if err == nil {
			err = checkUser(ctx, target, c, wanted)
		}
		if err != nil {
			return credential.Credential{}, err
		}
		return c, nil
	})
}
