package tfstate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	chunkSize = 1 << 20
	maxChunks = 32

	dataKey     = "tfstate"
	suffixLabel = "tfstateSecretSuffix"
	// A restore writes under this name and the engine's, so that the next
	// session still knows which engine the state belongs to.
	restorer = "kubemint-"
)

// A Location is where the backend keeps one workspace's state.
type Location struct {
	Namespace string `json:"namespace"`
	Workspace string `json:"workspace"`
	Suffix    string `json:"suffix"`
}

func (loc Location) String() string { return loc.chunk(0).String() }

func (loc Location) chunk(i int) resource.Ref {
	name := "tfstate-" + loc.Workspace + "-" + loc.Suffix
	if i > 0 {
		name += fmt.Sprint("-part-", i)
	}
	return resource.Secret.At(loc.Namespace, name)
}

// labels returns the backend's own labels, with extra on top.
func (loc Location) labels(extra map[string]string) labels.Set {
	return labels.Merge(labels.Set{
		"tfstate": "true", suffixLabel: loc.Suffix, "tfstateWorkspace": loc.Workspace, "app.kubernetes.io/managed-by": "terraform",
	}, extra)
}

type secret struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Type     string            `json:"type,omitempty"`
	Data     map[string][]byte `json:"data"`
}

func (s secret) exists() bool { return s.Metadata.Name != "" }

// follows tells a chunk from the state of a stack whose name ends in -part-1.
func (s secret) follows(first secret) bool {
	return s.Metadata.Labels[suffixLabel] == first.Metadata.Labels[suffixLabel]
}

// writer goes by the user agent that last set the data.
func (s secret) writer() string {
	for _, entry := range s.Metadata.ManagedFields {
		var fields struct {
			Data map[string]struct{} `json:"f:data"`
		}
		if entry.FieldsV1 != nil {
			_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields)
		}
		if _, owns := fields.Data["f:"+dataKey]; !owns {
			continue
		}
		switch entry.Manager {
		case "HashiCorp", restorer + Terraform:
			return Terraform
		case "OpenTofu", restorer + Tofu:
			return Tofu
		}
	}
	return ""
}

// A Copy is a state as it was stored, whole or not.
type Copy struct {
	// Engine is the one that wrote it, if that is known.
	Engine string `json:"engine,omitempty"`
	// Labels are those that all its Secrets have.
	Labels map[string]string `json:"labels,omitempty"`
	// Data is the chunks, joined.
	Data []byte `json:"data"`

	secrets []string
}

// Chunked reports whether it needs several Secrets, which OpenTofu cannot read.
func (c Copy) Chunked() bool { return len(c.Data) > chunkSize }

// Read finds the chunks by name, so that labels cannot hide them.
func (loc Location) Read(ctx context.Context, client *kube.Client) (Copy, error) {
	first, err := resource.Get[secret](ctx, client, loc.chunk(0))
	if err != nil {
		return Copy{}, err
	}
	c := Copy{Engine: first.writer(), Labels: maps.Clone(first.Metadata.Labels), Data: first.Data[dataKey]}
	c.secrets = []string{loc.chunk(0).Name}
	for i := 1; ; i++ {
		next, err := resource.Get[secret](ctx, client, loc.chunk(i))
		switch {
		case resource.Missing(err), err == nil && !next.follows(first):
			return c, nil
		case err != nil:
			return c, err
		case i == maxChunks:
			return c, fmt.Errorf("the state in %s is split over more than %d Secrets", loc, maxChunks)
		}
		// OpenTofu leaves behind the chunks of a state that it replaces.
		if len(c.Data) == i*chunkSize {
			c.Data = append(c.Data, next.Data[dataKey]...)
		}
		c.secrets = append(c.secrets, next.Metadata.Name)
		maps.DeleteFunc(c.Labels, func(key, value string) bool {
			other, has := next.Metadata.Labels[key]
			return !has || other != value
		})
	}
}

// BackendLabels returns the labels to configure for c. The backend's own are left
// to it: were they fixed, it would read this state under any name or workspace.
func (loc Location) BackendLabels(c Copy) map[string]string {
	own, extra := loc.labels(nil), maps.Clone(c.Labels)
	maps.DeleteFunc(extra, func(key, value string) bool { return own.Has(key) && own[key] == value })
	return extra
}

// CheckLabels fails unless c's labels select its Secrets and no others. That is
// how Terraform finds them, and it overwrites a state that it does not find.
func (loc Location) CheckLabels(ctx context.Context, client *kube.Client, c Copy) error {
	selector := loc.labels(c.Labels).String()
	list, err := kube.Get[struct {
		Items []struct{ Metadata struct{ Name string } }
	}](ctx, client, loc.chunk(0).Collection()+"?labelSelector="+url.QueryEscape(selector))
	if err != nil {
		return loc.chunk(0).Explain("list the chunks of", err)
	}
	var found []string
	for _, item := range list.Items {
		found = append(found, item.Metadata.Name)
	}
	slices.Sort(found)
	if slices.Equal(found, slices.Sorted(slices.Values(c.secrets))) {
		return nil
	}
	return diagnose.Failure("%w: it is in %q, but Terraform would find %q and could overwrite it", ErrUnreadable, c.secrets, found).
		Fix("Give these labels to the former, and to no other Secret: %s", strings.ReplaceAll(selector, ",", " "))
}

// CheckWritable finds out before an apply whether its result could be saved.
func (loc Location) CheckWritable(ctx context.Context, client *kube.Client) error {
	ref := loc.chunk(0)
	// Without a version or data, so that it can neither conflict nor be large.
	empty := secret{Metadata: metav1.ObjectMeta{Name: ref.Name}}
	_, err := kube.Send[struct{}](ctx, client, http.MethodPut, ref.Path()+"?dryRun=All", empty)
	if kube.Code(err) != http.StatusForbidden || !strings.Contains(kube.StatusOf(err).Message, "cannot update resource") {
		return nil // anything else may be about this request alone
	}
	return ref.Explain("write", err)
}
