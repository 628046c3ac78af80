// Package resource addresses objects whose names come from other objects, and
// so cannot be trusted to fit in a URL.
package resource

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A Kind is a type of object, at one version of its API.
type Kind struct{ Name, API, Plural string }

// The built-in kinds.
var (
	Secret    = Kind{"Secret", "/api/v1", "secrets"}
	ConfigMap = Kind{"ConfigMap", "/api/v1", "configmaps"}
	Pod       = Kind{"Pod", "/api/v1", "pods"}
	Lease     = Kind{"Lease", "/apis/coordination.k8s.io/v1", "leases"}
)

// A Ref names one object.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

// At names an object of this kind.
func (k Kind) At(namespace, name string) Ref { return Ref{k, namespace, name} }

func (r Ref) String() string {
	return r.Kind.Name + " " + diagnose.Printable(r.Namespace+"/"+r.Name)
}

// Check fails if no object can have this name.
func (r Ref) Check() error {
	if len(slices.Concat(validation.IsDNS1123Label(r.Namespace), validation.IsDNS1123Subdomain(r.Name))) > 0 {
		return diagnose.Usage("%.300s is not a valid name", r).
			Fix("Names are lower-case letters, digits, dashes and dots. Give a namespace with -n.")
	}
	return nil
}

// Collection is the API path of r's kind in its namespace. r must have passed Check.
func (r Ref) Collection() string {
	return r.Kind.API + "/namespaces/" + r.Namespace + "/" + r.Kind.Plural
}

// Path is r's API path. r must have passed Check.
func (r Ref) Path() string { return r.Collection() + "/" + r.Name }

// Get reads an object.
func Get[Object any](ctx context.Context, client *kube.Client, r Ref) (object Object, err error) {
	if err := r.Check(); err != nil {
		return object, err
	}
	object, err = kube.Get[Object](ctx, client, r.Path())
	return object, r.Explain("read", err)
}

// Explain says what could not be done to r. It passes nil through.
func (r Ref) Explain(verb string, err error) error {
	if err == nil {
		return nil
	}
	failure := diagnose.Failure("cannot %s %s: %w", verb, r, err)
	if kube.Code(err) == http.StatusForbidden {
		return failure.Fix("Grant that, or use another identity. `kubemint break-glass --help` lists the permissions.")
	}
	return failure
}

// Missing reports whether err says that there is no such object.
func Missing(err error) bool { return kube.Code(err) == http.StatusNotFound }

// Raced reports whether err says that someone else changed the object first.
func Raced(err error) bool { return kube.Code(err) == http.StatusConflict }
