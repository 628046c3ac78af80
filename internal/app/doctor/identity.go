package doctor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	rulesPath = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
	anonymous = "system:anonymous"
)

type review struct {
	Spec struct {
		Namespace string `json:"namespace,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		ResourceRules []struct{ Resources []string }
		Incomplete    bool
	} `json:"status,omitzero"`
}

func (e *exam) mint(ctx context.Context) (string, error) {
	if e.access.Anonymous() {
		e.client = e.access.Client()
		return "", skip("an http:// server gets no credential")
	}
	c, client, err := e.access.Mint(ctx)
	if err != nil {
		return "", e.access.Explain(ctx, err)
	}
	e.client, e.minted = client, c
	var parts []string
	for _, f := range claims.Of(c) {
		parts = append(parts, f.Type+", lifetime: "+f.Lifetime(time.Now()))
	}
	return strings.Join(parts, "; "), nil
}

func (e *exam) cache(context.Context) (string, error) {
	if !e.access.Minted() {
		return "", skip("the credential is read, and not minted")
	}
	if reason := e.access.Uncached(e.minted); reason != nil {
		return "", warning{reason}
	}
	return "kubemint keeps the credential until it is due for renewal", nil
}

func (e *exam) identity(ctx context.Context) (string, error) {
	user, err := access.Whoami(ctx, e.client)
	if code := kube.Code(err); code == http.StatusNotFound || code == http.StatusForbidden {
		// Before Kubernetes 1.28, or behind a proxy that passes only some paths.
		_, err = e.client.WaitReady(ctx, kube.Wait{})
		return "accepted, by a cluster that does not say as whom", e.access.Explain(ctx, err)
	}
	switch {
	case err != nil:
		return "", e.access.Explain(ctx, err)
	case user.Username == "" || user.Username == anonymous:
		return "", diagnose.Failure("the server sees no user behind this credential").
			Fix("Check host. A proxy in between may drop client certificates.")
	}
	return user.Username + ", in the groups " + strings.Join(user.Groups, ", "), user.CheckIs(e.access.Target().As.UserName)
}

// permissions fails only for a user who may do nothing at all in the namespace.
func (e *exam) permissions(ctx context.Context) (string, error) {
	namespace := e.access.Namespace
	var asked review
	asked.Spec.Namespace = namespace
	reply, unlisted := kube.Post(ctx, e.client, rulesPath, asked)
	var resources []string
	for _, rule := range reply.Status.ResourceRules {
		resources = append(resources, rule.Resources...)
	}
	// Everyone may ask about themselves.
	resources = slices.DeleteFunc(resources, func(r string) bool { return strings.HasPrefix(r, "selfsubject") })
	slices.Sort(resources)
	if resources = slices.Compact(resources); len(resources) > 0 {
		return fmt.Sprintf("in namespace %s, rights on %s", namespace, diagnose.Some(resources)), nil
	}
	_, err := kube.Get[struct{}](ctx, e.client, "/api/v1/namespaces/"+namespace+"/pods?limit=1")
	if kube.Code(err) != http.StatusForbidden {
		return "in namespace " + namespace + ", pods may be listed", err
	}
	refused := diagnose.Failure("authenticated, but not permitted in namespace %s: %w", namespace, err).
		Fix("If its rights are in another namespace, name that with -n.")
	if unlisted != nil || reply.Status.Incomplete {
		return "", warning{refused} // a cloud's authorizer lists nothing, and may allow other things
	}
	return "", refused
}
