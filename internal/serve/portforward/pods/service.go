package pods

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

type service struct {
	Spec struct {
		Type                     string
		Selector                 map[string]string
		Ports                    []servicePort
		PublishNotReadyAddresses bool
	}
}

type servicePort struct {
	Name, Protocol string
	Port           int
	TargetPort     intstr.IntOrString
}

type endpointSlice struct {
	Ports     []servicePort
	Endpoints []struct {
		Addresses  []string
		Conditions struct{ Ready *bool }
		TargetRef  struct{ Kind, Namespace, Name string }
	}
}

// A member is an entry of an EndpointSlice. It names its pod, or gives only the pod's address.
type member struct {
	pod, address string
	port         int
	ready        bool
}

func (m member) is(p pod) bool {
	if m.pod != "" {
		return m.pod == p.Metadata.Name
	}
	return slices.Contains(p.Status.PodIPs, podIP{m.address})
}

func (t Target) getService(ctx context.Context, client *kube.Client) (service, error) {
	return kube.Get[service](ctx, client, "/api/v1/namespaces/"+t.Namespace+"/services/"+t.name)
}

func (t Target) resolveService(ctx context.Context, client *kube.Client) (selection, error) {
	svc, err := t.getService(ctx, client)
	if err != nil {
		return selection{}, err
	}
	if svc.Spec.Type == "ExternalName" {
		return selection{}, diagnose.Failure("%w to %s: it is an ExternalName, so no pods stand behind it", errUnusable, t).
			Fix("Name a pod, deployment or stateful set instead.")
	}
	port, err := t.findPort(svc.Spec.Ports)
	if err != nil {
		return selection{}, err
	}
	s := selection{port: port.TargetPort, allowUnready: t.AllowUnready || svc.Spec.PublishNotReadyAddresses}
	if len(svc.Spec.Selector) > 0 {
		s.query = byLabels(labels.Set(svc.Spec.Selector).String())
		return s, nil
	}
	s.members, err = t.members(ctx, client, port.Name)
	if len(s.members) == 1 && s.members[0].pod != "" {
		s.query = byName(s.members[0].pod)
	}
	return s, err
}

func (t Target) findPort(ports []servicePort) (servicePort, error) {
	var offered []string
	for _, p := range ports {
		if p.Protocol != "TCP" {
			continue
		}
		number := strconv.Itoa(p.Port)
		if t.Port == number || t.Port == p.Name {
			return p, nil
		}
		offered = append(offered, strings.TrimSuffix(number+" ("+p.Name+")", " ()"))
	}
	return servicePort{}, diagnose.Failure("%w to %s: it has no TCP port %s", errUnusable, t, t.Port).
		Fix("Its TCP ports are: %s.", cmp.Or(strings.Join(offered, ", "), "none"))
}

// members reads the EndpointSlices of a service without a selector. It returns at least one, or an error.
func (t Target) members(ctx context.Context, client *kube.Client, portName string) ([]member, error) {
	path := "/apis/discovery.k8s.io/v1/namespaces/" + t.Namespace + "/endpointslices?" + byLabels("kubernetes.io/service-name="+t.name)
	list, err := kube.Get[struct{ Items []endpointSlice }](ctx, client, path)
	if err != nil {
		return nil, err
	}
	var members []member
	for _, slice := range list.Items {
		i := slices.IndexFunc(slice.Ports, func(p servicePort) bool { return p.Name == portName })
		for _, e := range slice.Endpoints {
			if i < 0 || len(e.Addresses) == 0 {
				continue
			}
			m := member{address: e.Addresses[0], port: slice.Ports[i].Port, ready: e.Conditions.Ready == nil || *e.Conditions.Ready}
			if e.TargetRef.Kind == "Pod" && cmp.Or(e.TargetRef.Namespace, t.Namespace) == t.Namespace {
				m.pod = e.TargetRef.Name
			}
			members = append(members, m)
		}
	}
	if len(members) == 0 {
		return nil, PendingError(fmt.Sprintf("%s has no selector, and no EndpointSlice gives an address for its port %s", t, t.Port))
	}
	return members, nil
}
