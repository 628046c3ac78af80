package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// A Run is a sign that the controller is at work on the object.
type Run struct {
	what string
	// NoPod says that only the status claims so. Either the pod is about to be
	// made, or the controller died and, with the object suspended, will never say.
	NoPod bool
}

func (r Run) Error() string { return r.what }

// CheckIdle returns a Run if one is in flight. No single sign settles that: the
// controller does not acknowledge suspend, and frees the lock between commands.
func (s *Stack) CheckIdle(ctx context.Context) error {
	ref := resource.Pod.At(s.ref.Namespace, s.ref.Name+"-tf-runner")
	pod, err := resource.Get[struct{ Status struct{ Phase string } }](ctx, s.client, ref)
	if err != nil && !resource.Missing(err) {
		return err
	}
	alive := err == nil && pod.Status.Phase != "Succeeded" && pod.Status.Phase != "Failed"
	lingers := s.Spec.AlwaysCleanupRunnerPod != nil && !*s.Spec.AlwaysCleanupRunnerPod
	if message, working := s.working(); working {
		return Run{what: fmt.Sprintf("the controller reports %.100q", message), NoPod: !alive}
	}
	if alive && !lingers {
		return Run{what: fmt.Sprintf("the runner %s is %s", ref, diagnose.Printable(pod.Status.Phase))}
	}
	return nil
}

func (s *Stack) condition(name string) metav1.Condition {
	i := slices.IndexFunc(s.Status.Conditions, func(c metav1.Condition) bool { return c.Type == name })
	if i < 0 {
		return metav1.Condition{}
	}
	return s.Status.Conditions[i]
}

func (s *Stack) working() (message string, working bool) {
	ready, reconciling := s.condition("Ready"), s.condition("Reconciling")
	switch {
	case ready.Reason == "TerraformPlannedWithChanges" && !s.approved():
		return "", false // both conditions stay as they are until someone approves
	case ready.Status == metav1.ConditionUnknown:
		return ready.Message, true
	}
	return reconciling.Message, reconciling.Status == metav1.ConditionTrue
}

func (s *Stack) approved() bool {
	approval := s.Spec.ApprovePlan
	namesPlan := approval != "" && strings.HasPrefix(s.Status.Plan.Pending, approval)
	return !s.Spec.PlanOnly && (s.Spec.Force || approval == "auto" || namesPlan)
}
