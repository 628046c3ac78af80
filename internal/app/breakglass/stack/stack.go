// Package stack reads a tofu-controller Terraform object, and rebuilds from it
// what the controller gives to its runner.
package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// DefaultWorkspace is the workspace of an object that names none.
const DefaultWorkspace = "default"

// A Stack is a Terraform object as it was at one moment.
type Stack struct {
	Metadata metav1.ObjectMeta
	Spec     Spec
	Status   struct {
		Conditions          []metav1.Condition
		LastAppliedRevision string
		Plan                struct{ Pending string }
	}

	client *kube.Client
	ref    resource.Ref
}

// Spec is the part of the object's spec that bears on work by hand.
type Spec struct {
	Suspend         *bool
	Path, Workspace string
	SourceRef       struct{ Kind, Name, Namespace string }

	Values                json.RawMessage
	ReadInputsFromSecrets []struct{ Name, As string }
	Vars                  []struct {
		Name             string
		Value, ValueFrom json.RawMessage
	}
	VarsFrom    []dataRef
	TfVarsFiles []string

	BackendConfig      *backendSpec
	BackendConfigsFrom []dataRef
	Cloud              *cloudSpec

	FileMappings []struct {
		SecretRef      keyRef
		Location, Path string
	}
	CliConfigSecretRef *struct{ Name, Namespace string }
	RunnerPodTemplate  struct{ Spec runnerSpec }

	ApprovePlan                             string
	Force, PlanOnly, Destroy, UpgradeOnInit bool
	AlwaysCleanupRunnerPod                  *bool
	Targets                                 []string
}

// Ref names a Terraform object.
func Ref(namespace, name string) resource.Ref {
	return resource.Kind{Name: "Terraform", API: "/apis/infra.contrib.fluxcd.io/v1alpha2", Plural: "terraforms"}.At(namespace, name)
}

// Get reads the object that Ref names.
func Get(ctx context.Context, client *kube.Client, ref resource.Ref) (*Stack, error) {
	s, err := resource.Get[Stack](ctx, client, ref)
	if resource.Missing(err) {
		err = diagnose.Failure("%w", err).Fix("Check the name, -n and the cluster. `kubectl get terraforms -A` lists them.\n" +
			"If it is there, upgrade tofu-controller: the cluster must serve v1alpha2.")
	}
	if err != nil {
		return nil, err
	}
	s.client, s.ref = client, ref
	return &s, nil
}

// Suspended reports whether the controller leaves the object alone.
func (s *Stack) Suspended() bool { return s.Spec.Suspend != nil && *s.Spec.Suspend }

// Workspace is the workspace that the runner selects.
func (s *Stack) Workspace() string { return cmp.Or(s.Spec.Workspace, DefaultWorkspace) }

// Mark sets suspend and one annotation together; nil removes either. It fails
// if the object has changed since s was read.
func (s *Stack) Mark(ctx context.Context, suspend *bool, key string, value *string) error {
	var patch struct {
		Metadata struct {
			Version     string             `json:"resourceVersion"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			Suspend *bool `json:"suspend"`
		} `json:"spec"`
	}
	patch.Metadata.Version = s.Metadata.ResourceVersion
	patch.Metadata.Annotations = map[string]*string{key: value}
	patch.Spec.Suspend = suspend
	_, err := kube.Send[struct{}](ctx, s.client, http.MethodPatch, s.ref.Path(), patch)
	return s.ref.Explain("change", err)
}

// field says which part of the spec an error is about. It passes nil through.
func field(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("spec.%s: %w", name, err)
}
