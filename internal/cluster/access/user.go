package access

import (
	"context"
	"net/http"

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
