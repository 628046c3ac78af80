package stalled

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// An object has the fields, of any kind, that say whether it is ready and why not. None of them holds its data or its variables.
type object struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas int
		Type     string
		Selector *metav1.LabelSelector // a Service's has another form, and reads as empty
	}
	Status struct {
		Phase      string
		Conditions []condition

		ReadyReplicas, UpdatedReplicas, UnavailableReplicas, NumberUnavailable int
		LoadBalancer                                                           struct{ Ingress []struct{} }
		InitContainerStatuses, ContainerStatuses                               []container
	}
}

type condition struct{ Type, Status, Reason, Message string }

type container struct {
	Name  string
	State struct{ Waiting, Terminated *containerState }
}

type containerState struct {
	Reason, Message string
	ExitCode        int
}

type event struct {
	Reason, Message          string
	LastTimestamp, EventTime time.Time
}

// A reader reads an object, and what else may explain it, as the client that waited for it. What it may not read, it goes without.
type reader struct {
	next proxy.Handler
	get  proxy.Request
}

func (r reader) explain() error {
	o, err := proxy.Fetch[object](r.next, r.get)
	name := o.Kind + " " + path.Join(o.Metadata.Namespace, o.Metadata.Name)
	switch {
	case err != nil:
		return nil //nolint:nilerr // it has gone, or there is nothing to add to the client's own error
	case o.Metadata.DeletionTimestamp != nil:
		return note(name+" is still being deleted", o.finalizers(), o.problem())
	case o.isReady():
		return nil
	}
	return note(name+" is not ready", cmp.Or(r.podProblem(o), o.containerProblem()), o.problem(), r.latestWarning(o))
}

// note is one line, and then one for each cause. Those are the cluster's words, so they are shortened and scrubbed of tokens.
func note(line string, causes ...string) error {
	for _, cause := range causes {
		if cause != "" {
			line += fmt.Sprintf("\n%.400s", strings.Join(strings.Fields(redact.Scrub(cause)), " "))
		}
	}
	return errors.New(line)
}

func (o object) finalizers() string {
	if len(o.Metadata.Finalizers) == 0 {
		return ""
	}
	return "It waits for the finalizers " + strings.Join(o.Metadata.Finalizers, ", ")
}

func (o object) has(conditionType, status string) bool {
	return slices.ContainsFunc(o.Status.Conditions, func(c condition) bool { return c.Type == conditionType && c.Status == status })
}

func (o object) isReady() bool {
	s := o.Status
	switch o.Kind {
	case "Job":
		return o.has("Complete", "True")
	case "Service":
		return o.Spec.Type != "LoadBalancer" || len(s.LoadBalancer.Ingress) > 0
	case "Deployment", "StatefulSet", "DaemonSet":
		return min(s.ReadyReplicas, s.UpdatedReplicas) >= o.Spec.Replicas && s.UnavailableReplicas+s.NumberUnavailable == 0
	}
	return s.Phase == "Succeeded" || s.Phase != "Pending" && !o.has("Ready", "False") && !o.has("Available", "False")
}

// problem returns the condition that says the most about what is wrong.
func (o object) problem() string {
	for _, bad := range [][2]string{
		{"NamespaceFinalizersRemaining", "True"}, {"NamespaceDeletionDiscoveryFailure", "True"}, {"NamespaceContentRemaining", "True"},
		{"ReplicaFailure", "True"}, {"Failed", "True"}, {"PodScheduled", "False"}, {"Ready", "False"}, {"Available", "False"},
	} {
		for _, c := range o.Status.Conditions {
			if c.Type == bad[0] && c.Status == bad[1] {
				return fmt.Sprintf("%s is %s: %s", c.Type, c.Status, cmp.Or(c.Message, c.Reason))
			}
		}
	}
	return ""
}

// containerProblem quotes only the kubelet's own words. Other messages may hold the output or the command line of a container or its hook.
func (o object) containerProblem() string {
	for _, c := range slices.Concat(o.Status.InitContainerStatuses, o.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
			reason, _, _ := strings.Cut(waiting.Reason, ":")
			if !strings.Contains(reason, "Image") && reason != "CrashLoopBackOff" && reason != "CreateContainerConfigError" {
				return fmt.Sprintf("Container %s: %s", c.Name, reason)
			}
			return fmt.Sprintf("Container %s: %s: %s", c.Name, reason, waiting.Message)
		}
		if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return fmt.Sprintf("Container %s: %s, with exit code %d", c.Name, ended.Reason, ended.ExitCode)
		}
	}
	return ""
}

// podProblem explains the newest of a workload's pods that is not ready.
func (r reader) podProblem(workload object) string {
	selector, err := metav1.LabelSelectorAsSelector(workload.Spec.Selector)
	if err != nil || selector.String() == "" {
		return ""
	}
	pods := list[object](r, workload, "pods", url.Values{"labelSelector": {selector.String()}})
	pods = slices.DeleteFunc(pods, func(pod object) bool { return pod.isReady() || pod.Metadata.DeletionTimestamp != nil })
	if len(pods) == 0 {
		return ""
	}
	pod := slices.MaxFunc(pods, func(a, b object) int { return a.Metadata.CreationTimestamp.Compare(b.Metadata.CreationTimestamp.Time) })
	return "Pod " + pod.Metadata.Name + ": " + cmp.Or(pod.containerProblem(), r.latestWarning(pod), pod.problem())
}

func (r reader) latestWarning(o object) string {
	events := list[event](r, o, "events", url.Values{"fieldSelector": {"type=Warning,involvedObject.uid=" + string(o.Metadata.UID)}})
	if len(events) == 0 {
		return ""
	}
	when := func(e event) time.Time { return cmp.Or(e.LastTimestamp, e.EventTime) }
	latest := slices.MaxFunc(events, func(a, b event) int { return when(a).Compare(when(b)) })
	if latest.Reason == "Unhealthy" {
		latest.Message, _, _ = strings.Cut(latest.Message, ":") // the probe's own output follows
	}
	return latest.Reason + ": " + latest.Message
}

// list returns objects of the core group, from the namespace of another.
func list[T any](r reader, beside object, resource string, query url.Values) []T {
	query.Set("limit", "100")
	namespace := cmp.Or(beside.Metadata.Namespace, metav1.NamespaceDefault)
	get := r.get.Get("/api/v1/namespaces/" + namespace + "/" + resource + "?" + query.Encode()).AsOptional()
	found, _ := proxy.Fetch[struct{ Items []T }](r.next, get)
	return found.Items
}
