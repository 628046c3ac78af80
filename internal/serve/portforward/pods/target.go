// Package pods follows which pods stand behind a target, and which of them can take connections.
package pods

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubemint/kubemint/internal/cluster/kube"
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
	Port      string // a number or a name
	// AllowUnready lets a running pod be used while no pod is Ready.
	AllowUnready bool

	kind *kind
	name string
}

// ParseTarget reads KIND/NAME. As in kubectl, a bare name is a pod's.
func ParseTarget(text string) (Target, error) {
	kindName, name, ok := strings.Cut(text, "/")
	if !ok {
		kindName, name = "pod", text
	}
	i := slices.IndexFunc(kinds, func(k kind) bool { return slices.Contains(k.names, strings.ToLower(kindName)) })
	if i < 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Target{}, errors.New("must be svc/NAME, pod/NAME, deploy/NAME or sts/NAME, with the name in lower case")
	}
	return Target{kind: &kinds[i], name: name}, nil
}

func (t Target) String() string { return t.kind.names[0] + "/" + t.name }

// Pod returns the target that is only e, in t's namespace.
func (t Target) Pod(e Endpoint) Target {
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.resource == "pods" })
	return Target{Namespace: t.Namespace, Port: strconv.Itoa(e.Port), kind: &kinds[i], name: e.Pod}
}

// PodsPath is the API path of the pods in t's namespace.
func (t Target) PodsPath() string { return "/api/v1/namespaces/" + t.Namespace + "/pods" }

func (t Target) isPod() bool     { return t.kind.resource == "pods" }
func (t Target) isService() bool { return t.kind.resource == "services" }

// A PendingError is a state of the cluster that an apply may be about to change.
type PendingError string

func (e PendingError) Error() string { return string(e) }

// errUnusable marks a target that exists but cannot be forwarded to as asked.
var errUnusable = errors.New("cannot forward")

// A selection is what a target comes down to: a query for pods, and a port on them.
type selection struct {
	query        string
	port         intstr.IntOrString
	allowUnready bool
	// members is set for a service without a selector. It narrows the query, and has each pod's port.
	members []member
	// whyNoPods is a workload's own reason, if it has one.
	whyNoPods string
}

func byName(pod string) string { return "fieldSelector=" + url.QueryEscape("metadata.name="+pod) }

func byLabels(selector string) string { return "labelSelector=" + url.QueryEscape(selector) }

func (t Target) resolve(ctx context.Context, client *kube.Client) (selection, error) {
	s := selection{port: intstr.Parse(t.Port), allowUnready: t.AllowUnready}
	var err error
	switch {
	case t.isPod():
		s.query = byName(t.name)
	case t.isService():
		s, err = t.resolveService(ctx, client)
	default:
		s.query, s.whyNoPods, err = t.resolveWorkload(ctx, client)
	}
	if kube.Code(err) == http.StatusNotFound {
		return s, t.missing()
	}
	return s, err
}

type workload struct {
	Spec struct {
		Selector metav1.LabelSelector
		Replicas *int
	}
	Status struct {
		Replicas   int
		Conditions []condition
	}
}

func (w workload) whyNoPods() string {
	if w.Status.Replicas > 0 {
		return ""
	}
	if w.Spec.Replicas != nil && *w.Spec.Replicas == 0 {
		return "it is scaled to 0"
	}
	for _, c := range w.Status.Conditions {
		if c.Type == "ReplicaFailure" && c.Status == "True" {
			return c.Message
		}
	}
	return ""
}

func (t Target) resolveWorkload(ctx context.Context, client *kube.Client) (query, whyNoPods string, err error) {
	w, err := kube.Get[workload](ctx, client, "/apis/apps/v1/namespaces/"+t.Namespace+"/"+t.kind.resource+"/"+t.name)
	if err != nil {
		return "", "", err
	}
	selector, err := metav1.LabelSelectorAsSelector(&w.Spec.Selector)
	if err != nil {
		return "", "", err
	}
	if selector.Empty() {
		return "", "", fmt.Errorf("%w to %s: it has no selector", errUnusable, t)
	}
	return byLabels(selector.String()), w.whyNoPods(), nil
}

func (t Target) missing() error {
	return PendingError(fmt.Sprintf("%s does not exist in namespace %s", t, t.Namespace))
}
