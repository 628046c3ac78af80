// Package pods follows which pods stand behind a target, and which of them are ready.
package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
)

// A kind is a type of object that can be a target. Its first name is the usual one.
type kind struct {
	names           []string
	group, resource string
}

var kinds = []kind{
	{[]string{"svc", "service", "services"}, "", "services"},
	{[]string{"pod", "po", "pods"}, "", "pods"},
	{[]string{"deploy", "deployment", "deployments", "deployment.apps"}, "apps", "deployments"},
	{[]string{"sts", "statefulset", "statefulsets", "statefulset.apps"}, "apps", "statefulsets"},
}

// A Target is a port of a service, pod, deployment or stateful set.
type Target struct {
	Namespace string
	kind      *kind
	name      string
	Port      string // a number or a name
}

// ParseTarget reads KIND/NAME. As in kubectl, a bare name is a pod's.
func ParseTarget(text string) (Target, error) {
	kindName, name, ok := strings.Cut(text, "/")
	if !ok {
		kindName, name = "pod", text
	}
	for i, k := range kinds {
		for _, known := range k.names {
			if strings.EqualFold(kindName, known) && len(validation.IsDNS1123Subdomain(name)) == 0 {
				return Target{kind: &kinds[i], name: name}, nil
			}
		}
	}
	return Target{}, errors.New("must be svc/NAME, pod/NAME, deploy/NAME or sts/NAME, with the name in lower case")
}

func (t Target) String() string { return t.kind.names[0] + "/" + t.name }

// PodsPath is the API path of the pods in t's namespace.
func (t Target) PodsPath() string { return "/api/v1/namespaces/" + t.Namespace + "/pods" }

func (t Target) isPod() bool { return t.kind.resource == "pods" }

// A selection is what a target comes down to: a query for pods, and a port on them.
type selection struct {
	query string
	port  intstr.IntOrString
}

// A NotYet is a state of the cluster that an apply may be about to change.
type NotYet string

func (n NotYet) Error() string { return string(n) }

// errMisfit marks a target that exists but cannot be forwarded to as asked.
var errMisfit = errors.New("cannot forward")

func (t Target) resolve(ctx context.Context, client *kube.Client) (s selection, err error) {
	s.port = intstr.Parse(t.Port)
	var selector labels.Selector
	switch path := "/namespaces/" + t.Namespace + "/" + t.kind.resource + "/" + t.name; {
	case t.isPod():
		s.query = "fieldSelector=" + url.QueryEscape("metadata.name="+t.name)
		return s, nil
	case t.kind.group == "":
		selector, s.port, err = t.resolveService(ctx, client, "/api/v1"+path)
	default:
		var w workload
		if w, err = kube.Get[workload](ctx, client, "/apis/apps/v1"+path); err == nil {
			selector, err = metav1.LabelSelectorAsSelector(&w.Spec.Selector)
		}
	}
	switch {
	case kube.Code(err) == http.StatusNotFound:
		return s, t.missing()
	case err != nil:
		return s, err
	case selector.Empty():
		return s, diagnose.Failure("%w to %s: it has no selector, so no pods stand behind it", errMisfit, t).Fix("Name a pod, deployment or stateful set instead.")
	}
	s.query = "labelSelector=" + url.QueryEscape(selector.String())
	return s, nil
}

func (t Target) missing() error {
	return NotYet(fmt.Sprintf("%s does not exist in namespace %s", t, t.Namespace))
}

type workload struct {
	Spec struct{ Selector metav1.LabelSelector }
}

type service struct {
	Spec struct {
		Selector map[string]string
		Ports    []struct {
			Name, Protocol string
			Port           int
			TargetPort     intstr.IntOrString
		}
	}
}

func (t Target) resolveService(ctx context.Context, client *kube.Client, path string) (labels.Selector, intstr.IntOrString, error) {
	svc, err := kube.Get[service](ctx, client, path)
	if err != nil || len(svc.Spec.Selector) == 0 {
		return labels.Everything(), intstr.IntOrString{}, err
	}
	var offered []string
	for _, p := range svc.Spec.Ports {
		number := strconv.Itoa(p.Port)
		switch {
		case p.Protocol != "TCP":
		case t.Port == number || t.Port == p.Name:
			return labels.SelectorFromSet(svc.Spec.Selector), p.TargetPort, nil
		default:
			offered = append(offered, strings.TrimSuffix(number+" ("+p.Name+")", " ()"))
		}
	}
	return nil, intstr.IntOrString{}, diagnose.Failure("%w to %s: it has no TCP port %s", errMisfit, t, t.Port).
		Fix("Its TCP ports are: %s.", cmp.Or(strings.Join(offered, ", "), "none"))
}
