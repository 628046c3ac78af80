package tfstate

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
)

// Write replaces the state with c, in as many chunks as c needs. The caller
// holds the lock. After a failure it can be called again.
func (p Place) Write(ctx context.Context, client *kube.Client, c Copy) error {
	chunks := slices.Collect(slices.Chunk(c.Data, chunkSize))
	if len(chunks) > maxChunks || len(chunks) > 1 && c.Engine == Tofu {
		return diagnose.Failure("this state needs %d Secrets: OpenTofu reads one, and kubemint writes up to %d", len(chunks), maxChunks)
	}
	// Every name is tried, since a damaged state may have gaps.
	var old [maxChunks]secret
	for i := range old {
		var err error
		if old[i], err = resource.Get[secret](ctx, client, p.chunk(i)); err != nil && !resource.Missing(err) {
			return err
		}
		if i == 0 {
			// The controller may have come to select by labels that the backup lacks.
			old[0].Metadata.Labels = p.labels(labels.Merge(c.Labels, old[0].Metadata.Labels))
		}
		if err == nil && i < len(chunks) && !old[i].follows(old[0]) {
			return diagnose.Failure("this state needs %s, which belongs to another stack", p.chunk(i))
		}
	}
	// The first chunk goes last: a state of one chunk is whole until then.
	for i, data := range slices.Backward(chunks) {
		s, ref := old[i], p.chunk(i)
		method, path := http.MethodPut, ref.Path()
		if s.Metadata.Name == "" {
			method, path = http.MethodPost, ref.Collection()
			s.Metadata.Name, s.Metadata.Annotations = ref.Name, map[string]string{"encoding": "gzip"}
		}
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		s.Data[dataKey], s.Metadata.Labels = data, labels.Merge(s.Metadata.Labels, old[0].Metadata.Labels)
		if _, err := kube.Send[struct{}](ctx, client, method, path+"?fieldManager="+url.QueryEscape(restorer+c.Engine), s); err != nil {
			return ref.Explain("write", err)
		}
	}
	for i := maxChunks - 1; i >= len(chunks); i-- {
		if old[i].Metadata.Name != "" && old[i].follows(old[0]) {
			if err := kube.Delete(ctx, client, p.chunk(i).Path()); err != nil && !resource.Missing(err) {
				return p.chunk(i).Explain("delete", err)
			}
		}
	}
	return nil
}
