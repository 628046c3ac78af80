package session

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// Plan chooses what this plan reads, and returns the ref that stands for it.
func (s *Session) Plan(ctx context.Context) (string, []Warning, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	memory := s.memory.Load()
	ref, warnings, err := s.plan(ctx, memory)
	if memory != nil {
		// Even if the outage lasts, and this plan fails.
		warnings = append(warnings, s.orphanNote(memory.KubeconfigPath).warnings()...)
	}
	return ref, warnings, err
}

func (s *Session) plan(ctx context.Context, memory *Memory) (string, []Warning, error) {
	c, err := s.choose(ctx, memory)
	if err != nil {
		return "", nil, err
	}
	c.Planning = true

	r := ref{Format: refFormat, Mode: c.Mode}
	if memory != nil {
		r.ID, r.KubeconfigPath = memory.ID, memory.KubeconfigPath
	}
	if c.Access != nil {
		r.Cluster, err = s.fingerprintOf(ctx, c.Access, c.Mode == Remembered || s.wait() > 0)
	}
	// Some control planes have no kube-system. Only one that has lost it by the apply is suspect.
	if err != nil && kube.Code(err) != http.StatusNotFound {
		return "", nil, err
	}
	var warnings []Warning
	switch c.Mode {
	case Live:
		warnings = s.writeKubeconfig(ctx, r.KubeconfigPath, c.Access)
		if memory != nil {
			warnings = slices.Concat(warnings, s.storeSecrets(ctx, memory, c.Access), s.warnMoved(memory, c.Access))
		}
	case Remembered:
		r.Document = packedDocument(ctx, c.Access)
		warnings = s.writeKubeconfig(ctx, r.KubeconfigPath, c.Access)
	case StandIn:
		r.Document = s.settings.Document.Pack()
		warnings = s.hintAtCRDs()
	case Gone:
		r.Document = s.settings.Document.Pack()
		// The helmfile provider plans without the file, but not with one that leads nowhere.
		s.removeKubeconfig(r.KubeconfigPath)
		warnings = append(s.hintAtCRDs(), Warning{"The cluster counts as empty",
			diagnose.Failure("cluster_gone names %s, at %s. Its objects leave the state without being deleted.", memory.ID, memory.Host)})
	}
	s.connections[r.String()] = c
	return r.String(), warnings, nil
}

func (s *Session) choose(ctx context.Context, memory *Memory) (*Connection, error) {
	switch {
	case !s.settings.Unknown:
		return s.chooseLive(ctx, memory)
	case memory == nil:
		return s.without(StandIn, errors.New("the kubemint provider's settings are unknown, and the state remembers no cluster; "+
			"use depends_on to put this step off until the apply, or first apply the cluster with -target")), nil
	case s.isGone(memory):
		return s.without(Gone, errGone()), nil
	}
	a, err := s.recall(ctx, memory)
	if err == nil {
		err = a.WaitFor(ctx, s.briefWait(), func(error) string { return "" })
	}
	if err != nil {
		return nil, diagnose.Failure("the provider's settings are unknown, so this plan must read the remembered cluster at %s: %w",
			memory.Host, err).
			Fix("To go on, apply the change to the cluster first, with -target, and then plan again.\n%s", goneRemedy(memory))
	}
	return s.through(Remembered, a), nil
}

func (s *Session) chooseLive(ctx context.Context, memory *Memory) (*Connection, error) {
	a, err := s.openLive(ctx)
	if err != nil {
		return nil, err
	}
	timeout := s.wait()
	if s.isGone(memory) {
		timeout = s.briefWait()
	}
	err = a.WaitFor(ctx, timeout, startRemedy)
	switch {
	case err == nil:
		return s.through(Live, a), nil
	case memory == nil || !notAnswering(err):
		return nil, err
	case s.isGone(memory):
		return s.without(Gone, errGone()), nil
	}
	return nil, diagnose.Failure("%w", err).Fix("%s", goneRemedy(memory))
}

// warnMoved explains a plan that creates everything again, as after a switch of the kubeconfig's current context.
func (s *Session) warnMoved(memory *Memory, live *access.Access) []Warning {
	if live.ClusterKey() == memory.ClusterKey || s.isGone(memory) {
		return nil
	}
	return []Warning{{"The settings may lead to another cluster",
		diagnose.Failure("The state remembers the cluster at %s. This plan is for %s, and the address, the CA or the route differs.",
			memory.Host, live.Cluster.Server).
			Fix("If it is another cluster, the first one's objects leave the state without being deleted. Do not plan that with -refresh=false.")}}
}

// hintAtCRDs must come before the failure that it explains. kubernetes_manifest looks a kind up in
// its own copy of discovery, so we never see the miss, and the engine skips Close once a plan has failed.
func (s *Session) hintAtCRDs() []Warning {
	if len(s.settings.CRDs) > 0 {
		return nil
	}
	return []Warning{{"This plan knows only built-in kinds",
		diagnose.Failure("There is no cluster to ask for custom kinds, which matters only to kubernetes_manifest.").
			Fix(`If it does not recognize a kind, add the CRD to the kubemint provider block: crds = [file("crds.yaml")].`)}}
}

func errGone() error {
	return errors.New("cluster_gone names this cluster, so it can be read as empty and nothing else")
}

func goneRemedy(memory *Memory) string {
	return `If that cluster no longer exists or is being replaced, set cluster_gone = "` + memory.ID + `" in the kubemint provider block.`
}

// packedDocument returns the cluster's built-in kinds, or nil. Without access to them no kubernetes_manifest can be planned anyway.
func packedDocument(ctx context.Context, a *access.Access) []byte {
	whole, err := fetch[json.RawMessage](ctx, a, "/openapi/v2")
	if err != nil {
		return nil
	}
	document, err := apischema.Parse(whole)
	if err != nil {
		return nil
	}
	return document.Pack()
}
