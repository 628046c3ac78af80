package pods

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const maxNamed = 10

// A pod is the few fields of one that matter here.
type pod struct {
	Metadata struct{ Name, UID, DeletionTimestamp string }
	Spec     struct{ Containers, InitContainers []container }
	Status   struct {
		Phase                                    string
		PodIPs                                   []podIP
		Conditions                               []condition
		ContainerStatuses, InitContainerStatuses []containerStatus
		explanation
	}
}

type podIP struct{ IP string }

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
	Name, ContainerID string
	Ready             bool
	State, LastState  containerState
}

type containerState struct {
	Waiting    *explanation
	Running    *struct{}
	Terminated *struct {
		ExitCode int
		Reason   string
	}
}

// An Endpoint is a port on a pod that can take connections.
type Endpoint struct {
	Pod, UID string
	Port     int
	Ready    bool
	// Containers changes whenever one of the pod's containers starts or ends.
	Containers string
	// Crash says which container has failed, if one has.
	Crash string
}

func (e explanation) String() string { return strings.Trim(e.Reason+": "+e.Message, ": ") }

func (p pod) running() bool { return p.Status.Phase == "Running" && p.Metadata.DeletionTimestamp == "" }

func (p pod) ready() bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c condition) bool { return c.Type == "Ready" && c.Status == "True" })
}

func (p pod) ended() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

func (p pod) containers() string {
	var states []string
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		states = append(states, fmt.Sprint(c.ContainerID, c.State.Running != nil))
	}
	return strings.Join(states, " ")
}

// crash describes the first container that has failed and is not running again.
func (p pod) crash() string {
	for i, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		exit := c.State.Terminated
		if c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff" {
			exit = c.LastState.Terminated
		}
		if exit == nil || exit.ExitCode == 0 && c.State.Waiting == nil {
			continue
		}
		kind := "container"
		if i < len(p.Status.InitContainerStatuses) {
			kind = "init container"
		}
		return fmt.Sprintf("%s %s exited with code %d (%s)", kind, c.Name, exit.ExitCode, exit.Reason)
	}
	return ""
}

// Crashed is a PendingError for a container that has failed.
func Crashed(text string) error {
	return diagnose.Failure("%w", PendingError(text)).Fix("`kubectl logs` shows why the container exits.")
}

func (p pod) whyNotReady() string {
	status := p.Status
	if p.Metadata.DeletionTimestamp != "" {
		return "terminating"
	}
	if crash := p.crash(); crash != "" {
		return status.Phase + ", " + crash
	}
	for _, c := range status.InitContainerStatuses {
		if c.State.Running != nil && status.Phase == "Pending" && !c.Ready {
			return fmt.Sprintf("Pending, init container %s is still running", c.Name)
		}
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

// inspect returns a pod's port and whether it is ready, if it is one of the selection's.
func (s selection) inspect(p pod) (port int, ready, selected bool) {
	if s.members == nil {
		return p.port(s.port), p.ready(), true
	}
	i := slices.IndexFunc(s.members, func(m member) bool { return m.is(p) })
	if i < 0 {
		return 0, false, false
	}
	return s.members[i].port, s.members[i].ready, true
}

// endpoints returns the pods that can take connections, by name, or else why there is none.
func (t Target) endpoints(pods map[string]pod, s selection) ([]Endpoint, error) {
	var ready, unready []Endpoint
	var reasons []string
	withoutPort, crashed := 0, false
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		p := pods[name]
		port, isReady, selected := s.inspect(p)
		if !selected {
			continue
		}
		endpoint := Endpoint{Pod: name, UID: p.Metadata.UID, Port: port, Ready: isReady, Containers: p.containers(), Crash: p.crash()}
		switch {
		case !p.running() || !isReady && !s.allowUnready:
			reasons = append(reasons, fmt.Sprintf("pod %s: %.300s", name, p.whyNotReady()))
			crashed = crashed || endpoint.Crash != "" && p.Metadata.DeletionTimestamp == ""
		case port == 0:
			reasons = append(reasons, fmt.Sprintf("pod %s: has no TCP port named %s", name, s.port.StrVal))
			withoutPort++
		case isReady:
			ready = append(ready, endpoint)
		default:
			unready = append(unready, endpoint)
		}
	}
	switch {
	case len(ready) > 0:
		return ready, nil
	case len(unready) > 0:
		return unready, nil
	case len(reasons) == 0:
		return nil, t.noPods(s)
	case withoutPort == len(reasons):
		return nil, diagnose.Failure("%w to %s:\n%s", errUnusable, t, firstLines(reasons)).
			Fix("Use a name from the containers' ports, or a number.")
	case crashed:
		return nil, Crashed("no pod is ready:\n" + firstLines(reasons))
	}
	return nil, PendingError("no pod is ready:\n" + firstLines(reasons))
}

func (t Target) noPods(s selection) error {
	switch {
	case t.isPod():
		return t.missing()
	case s.whyNoPods != "":
		return PendingError(fmt.Sprintf("%s has no pods: %.300s", t, s.whyNoPods))
	case s.members != nil:
		return PendingError(fmt.Sprintf("the EndpointSlices of %s lead to no pod in namespace %s", t, t.Namespace))
	}
	return PendingError(fmt.Sprintf("no pod in namespace %s matches the selector of %s", t.Namespace, t))
}

func firstLines(lines []string) string {
	if len(lines) <= maxNamed {
		return strings.Join(lines, "\n")
	}
	return fmt.Sprintf("%s\nand %d more", strings.Join(lines[:maxNamed], "\n"), len(lines)-maxNamed)
}
