package stack

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kubemint/kubemint/internal/app/breakglass/artifact"
	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
)

// Artifact returns the newest archive of the object's source.
func (s *Stack) Artifact(ctx context.Context) (artifact.Artifact, error) {
	from := s.Spec.SourceRef
	plurals := map[string]string{"GitRepository": "gitrepositories", "OCIRepository": "ocirepositories", "Bucket": "buckets"}
	plural, known := plurals[from.Kind]
	if !known {
		return artifact.Artifact{}, field("sourceRef", fmt.Errorf("the kind %.40q is not GitRepository, OCIRepository or Bucket", from.Kind))
	}
	type source struct {
		Status struct{ Artifact artifact.Artifact }
	}
	kind := resource.Kind{Name: from.Kind, API: "/apis/source.toolkit.fluxcd.io/v1", Plural: plural}
	ref := kind.At(cmp.Or(from.Namespace, s.ref.Namespace), from.Name)
	found, err := resource.Get[source](ctx, s.client, ref)
	if resource.Missing(err) {
		// The three kinds reached v1 in different releases of Flux.
		ref.Kind.API += "beta2"
		if older, olderErr := resource.Get[source](ctx, s.client, ref); olderErr == nil {
			found, err = older, nil
		}
	}
	a := found.Status.Artifact
	a.Namespace = ref.Namespace
	if err == nil && a.URL == "" {
		err = fmt.Errorf("%s has published no artifact", ref)
	}
	return a, err
}
