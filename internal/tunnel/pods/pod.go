package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubemint/kubemint/internal/diagnose"
)

const maxNamed = 10

// A pod is the few fields of one that matter here.
type pod struct {
	Metadata struct{ Name, UID, DeletionTimestamp string }
	Spec     struct{ Containers, InitContainers []container }
	Status   struct {
		Phase                                    string
		Conditions                               []condition
		ContainerStatuses, InitContainerStatuses []containerStatus
		explanation
	}
}

type container struct {
	Ports []struct {
		Name, Protocol string
		ContainerPort  int
	}
}

type explanation struct{ Reason, Message string }

type condition struct {
	Type, Status string
	explanation
}

type containerStatus struct {
	Name  string
	State struct{ Waiting *explanation }
}

// An Endpoint is a port on a ready pod.
type Endpoint struct {
	Pod, UID string
	Port     int
}

func (e explanation) String() string { return strings.Trim(e.Reason+": "+e.Message, ": ") }

// whyNotReady is empty for a pod that may get new connections.
func (p pod) whyNotReady() string {
	status := p.Status
	if p.Metadata.DeletionTimestamp != "" {
		return "terminating"
	}
	if status.Phase == "Running" && slices.ContainsFunc(status.Conditions, func(c condition) bool { return c.Type == "Ready" && c.Status == "True" }) {
		return ""
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if c.State.Waiting != nil {
			return fmt.Sprintf("%s, container %s is waiting (%s)", status.Phase, c.Name, c.State.Waiting)
		}
	}
	why := status.String()
	for _, c := range status.Conditions {
		if c.Status == "False" {
			why = cmp.Or(why, c.String())
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%s, not Ready (%s)", status.Phase, why), " ()")
}

// port returns 0 for a name that the pod does not have.
func (p pod) port(want intstr.IntOrString) int {
	for _, c := range slices.Concat(p.Spec.Containers, p.Spec.InitContainers) {
		for _, port := range c.Ports {
			if want.Type == intstr.String && port.Name == want.StrVal && port.Protocol == "TCP" {
				return port.ContainerPort
			}
		}
	}
	return int(want.IntVal)
}

// endpoints returns those of the ready pods, by name, or else why there is none.
func (t Target) endpoints(pods map[string]pod, s selection) ([]Endpoint, error) {
	var ready []Endpoint
	var reasons []string
	lacking := 0
	for name, p := range pods {
		why, port := p.whyNotReady(), p.port(s.port)
		if why == "" && port == 0 {
			why, lacking = "has no TCP port named "+s.port.StrVal, lacking+1
		}
		if why == "" {
			ready = append(ready, Endpoint{Pod: name, UID: p.Metadata.UID, Port: port})
		} else {
			reasons = append(reasons, fmt.Sprintf("pod %s: %.300s", name, why))
		}
	}
	slices.SortFunc(ready, func(a, b Endpoint) int { return cmp.Compare(a.Pod, b.Pod) })
	slices.Sort(reasons)
	if len(reasons) > maxNamed {
		reasons = append(reasons[:maxNamed], fmt.Sprintf("and %d more", len(reasons)-maxNamed))
	}
	switch {
	case len(ready) > 0:
		return ready, nil
	case len(pods) == 0 && t.isPod():
		return nil, t.missing()
	case len(pods) == 0:
		return nil, NotYet(fmt.Sprintf("no pod in namespace %s matches the selector of %s", t.Namespace, t))
	case lacking == len(pods):
		return nil, diagnose.Failure("%w to %s:\n%s", errMisfit, t, strings.Join(reasons, "\n")).Fix("Use a name from the containers' ports, or a number.")
	}
	return nil, NotYet("no pod is ready:\n" + strings.Join(reasons, "\n"))
}
