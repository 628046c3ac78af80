package narrow

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

type tokenRequest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ExpirationSeconds int64 `json:"expirationSeconds"`
	} `json:"spec"`
	Status struct {
		Token               string    `json:"token"`
		ExpirationTimestamp time.Time `json:"expirationTimestamp"`
	} `json:"status,omitzero"`
}

func (r Narrowing) token(ctx context.Context, account string) (credential.Credential, error) {
	namespace, name, _ := strings.Cut(account, "/")
	path := fmt.Sprintf("/api/v1/namespaces/%s/serviceaccounts/%s/token", namespace, name)
	asked := tokenRequest{APIVersion: "authentication.k8s.io/v1", Kind: "TokenRequest"}
	asked.Spec.ExpirationSeconds = int64(r.TTL.Seconds())

	var reply tokenRequest
	err := retryCall(ctx, http.StatusNotFound, func() (err error) {
		reply, err = kube.Post(ctx, r.Client, path, asked)
		return err
	})
	if err == nil {
		return credential.Credential{Token: reply.Status.Token, Expiry: reply.Status.ExpirationTimestamp}, nil
	}
	failure := diagnose.Failure("no token for {service_account} %s: %w", account, err)
	switch kube.Code(err) {
	case http.StatusNotFound:
		return credential.Credential{}, failure.Fix("Check its namespace and name.").
			FixInTerraform("If this apply creates it, set `after` to its uid, or set wait = \"0\".")
	case http.StatusForbidden:
		return credential.Credential{}, failure.Fix("Grant the source's identity `create` on serviceaccounts/token in namespace %s.", namespace)
	}
	return credential.Credential{}, failure
}
