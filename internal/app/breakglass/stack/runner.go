package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
)

type runnerSpec struct {
	Image string
	Env   []struct {
		Name, Value string
		ValueFrom   *struct{ SecretKeyRef, ConfigMapKeyRef *keyRef }
	}
	EnvFrom []struct {
		Prefix                  string
		SecretRef, ConfigMapRef *keyRef
	}
	VolumeMounts                []struct{ MountPath string }
	InitContainers, HostAliases []json.RawMessage
}

// either returns whichever of the two is set, if any.
func either(secret, configMap *keyRef) (kind string, ref *keyRef) {
	if secret != nil {
		return resource.Secret.Name, secret
	}
	return resource.ConfigMap.Name, configMap
}

// environment returns envFrom with env on top, and notes on what it left out.
func (s *Stack) environment(ctx context.Context) (env map[string]string, notes []string, err error) {
	env, runner := map[string]string{}, s.Spec.RunnerPodTemplate.Spec
	for _, from := range runner.EnvFrom {
		kind, ref := either(from.SecretRef, from.ConfigMapRef)
		if ref == nil {
			continue
		}
		data, err := s.data(ctx, kind, ref.Name, ref.Optional)
		if err != nil {
			return nil, nil, field("runnerPodTemplate.spec.envFrom", err)
		}
		for key, value := range data {
			env[from.Prefix+key] = value
		}
	}
	for _, v := range runner.Env {
		if v.ValueFrom == nil {
			env[v.Name] = v.Value
			continue
		}
		kind, ref := either(v.ValueFrom.SecretKeyRef, v.ValueFrom.ConfigMapKeyRef)
		if ref == nil {
			notes = append(notes, fmt.Sprintf("the variable %q, which comes from the pod", v.Name))
			continue
		}
		data, err := s.data(ctx, kind, ref.Name, ref.Optional)
		value, has := data[ref.Key]
		if has {
			env[v.Name] = value
		} else if err != nil || !ref.Optional {
			return nil, nil, field("runnerPodTemplate.spec.env", cmp.Or(err, noKey(kind, *ref)))
		}
	}
	return env, notes, nil
}

func noKey(kind string, ref keyRef) error {
	return fmt.Errorf("the %s %q has no key %q", kind, ref.Name, ref.Key)
}

// unreproducible lists what only a pod can have, and what only the controller adds.
func (s *Stack) unreproducible() (notes []string) {
	runner := s.Spec.RunnerPodTemplate.Spec
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(true, "the runner's service account, and any cloud identity that comes with it: providers use yours")
	note(runner.Image != "", "the programs in the image %q", runner.Image)
	for _, mount := range runner.VolumeMounts {
		note(true, "the volume at %q", mount.MountPath)
	}
	note(len(runner.InitContainers) > 0, "the init containers")
	note(len(runner.HostAliases) > 0, "the host aliases")
	note(len(s.Spec.Targets) > 0, "spec.targets: pass -target for %q", s.Spec.Targets)
	note(s.Spec.Destroy, "spec.destroy: pass -destroy")
	for _, v := range s.Spec.Vars {
		note(len(v.ValueFrom) > 0, "valueFrom of the variable %q, which the controller ignores too", v.Name)
	}
	return notes
}
