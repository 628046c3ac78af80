package pods

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

type permission struct {
	Namespace   string `json:"namespace"`
	Verb        string `json:"verb"`
	Group       string `json:"group"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
	Name        string `json:"name"`
}

type accessReview struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Permission permission `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status"`
}

func (p permission) String() string {
	return p.Verb + " on " + strings.TrimSuffix(strings.TrimSuffix(p.Resource+"."+p.Group, ".")+"/"+p.Subresource, "/")
}

func (t Target) needs(ctx context.Context, client *kube.Client) []permission {
	var needs []permission
	name := t.name
	if !t.isPod() {
		needs = append(needs, permission{Verb: "get", Group: t.kind.group, Resource: t.kind.resource, Name: t.name})
		name = ""
	}
	if t.isService() {
		svc, err := t.getService(ctx, client)
		if err == nil && len(svc.Spec.Selector) == 0 {
			needs = append(needs, permission{Verb: "list", Group: "discovery.k8s.io", Resource: "endpointslices"})
		}
	}
	return append(needs,
		permission{Verb: "list", Resource: "pods", Name: name},
		permission{Verb: "watch", Resource: "pods", Name: name},
		permission{Verb: "get", Resource: "pods", Subresource: "portforward", Name: name},
		permission{Verb: "create", Resource: "pods", Subresource: "portforward", Name: name},
	)
}

// ExplainForbidden adds to a 403 all that the identity lacks, so that one change
// to its role is enough. Other errors pass through.
func (t Target) ExplainForbidden(ctx context.Context, client *kube.Client, cause error) error {
	if kube.Code(cause) != http.StatusForbidden {
		return cause
	}
	all, missing, _ := t.review(ctx, client)
	if len(missing) == 0 {
		return diagnose.Failure("%w", cause).Fix("A tunnel needs, in namespace %s: %s.", t.Namespace, strings.Join(all, ", "))
	}
	return t.lacking(cause, missing)
}

// CheckPermissions returns an error unless the identity has all that a tunnel needs.
func (t Target) CheckPermissions(ctx context.Context, client *kube.Client) error {
	_, missing, err := t.review(ctx, client)
	if len(missing) > 0 {
		return t.lacking(fmt.Errorf("a tunnel to %s would get 403 Forbidden", t), missing)
	}
	return err
}

func (t Target) lacking(cause error, missing []string) error {
	return diagnose.Failure("%w", cause).Fix("Grant what is missing in namespace %s: %s.", t.Namespace, strings.Join(missing, ", "))
}

func (t Target) review(ctx context.Context, client *kube.Client) (all, missing []string, failure error) {
	for _, need := range t.needs(ctx, client) {
		need.Namespace = t.Namespace
		review := accessReview{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}
		review.Spec.Permission = need
		review, err := kube.Post(ctx, client, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
		all = append(all, need.String())
		failure = cmp.Or(failure, err)
		if err == nil && !review.Status.Allowed {
			missing = append(missing, need.String())
		}
	}
	return all, missing, failure
}
