package tfstate

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// Write replaces the state with c, in as many chunks as c needs. The caller
// holds the lock. After a failure it can be called again.
func (loc Location) Write(ctx context.Context, client *kube.Client, c Copy) error {
	chunks := slices.Collect(slices.Chunk(c.Data, chunkSize))
	if len(chunks) > maxChunks || len(chunks) > 1 && c.Engine == Tofu {
		return diagnose.Failure("this state needs %d Secrets: OpenTofu reads one, and kubemint writes up to %d", len(chunks), maxChunks)
	}
	old, err := loc.readAll(ctx, client)
	if err != nil {
		return err
	}
	// The controller may have come to select by labels that the backup lacks.
	old[0].Metadata.Labels = loc.labels(labels.Merge(c.Labels, old[0].Metadata.Labels))
	for i := range chunks {
		if old[i].exists() && !old[i].follows(old[0]) {
			return diagnose.Failure("this state needs %s, which belongs to another stack", loc.chunk(i))
		}
	}
	// Terraform panics on a gap in the numbers, so Secrets are added upwards and deleted downwards.
	// The first is written last: a state that has only that one stays whole until then.
	for n := range chunks {
		i := (n + 1) % len(chunks)
		old[i].Metadata.Labels = labels.Merge(old[i].Metadata.Labels, old[0].Metadata.Labels)
		if err := writeChunk(ctx, client, loc.chunk(i), old[i], chunks[i], c.Engine); err != nil {
			return err
		}
	}
	for i := maxChunks - 1; i >= len(chunks); i-- {
		if !old[i].exists() || !old[i].follows(old[0]) {
			continue
		}
		err := kube.Delete(ctx, client, loc.chunk(i).Path())
		if err != nil && !resource.Missing(err) {
			return loc.chunk(i).Explain("delete", err)
		}
	}
	return nil
}

// readAll tries every name, since a damaged state may have gaps.
func (loc Location) readAll(ctx context.Context, client *kube.Client) (secrets [maxChunks]secret, err error) {
	for i := range secrets {
		secrets[i], err = resource.Get[secret](ctx, client, loc.chunk(i))
		if err != nil && !resource.Missing(err) {
			return secrets, err
		}
	}
	return secrets, nil
}

func writeChunk(ctx context.Context, client *kube.Client, ref resource.Ref, s secret, data []byte, engine string) error {
	method, path := http.MethodPut, ref.Path()
	if !s.exists() {
		method, path = http.MethodPost, ref.Collection()
		s.Metadata.Name = ref.Name
		s.Metadata.Annotations = map[string]string{"encoding": "gzip"}
	}
	if s.Data == nil {
		s.Data = map[string][]byte{}
	}
	s.Data[dataKey] = data
	_, err := kube.Send[struct{}](ctx, client, method, path+"?fieldManager="+url.QueryEscape(restorer+engine), s)
	return ref.Explain("write", err)
}
