package stack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
)

// A dataRef takes all the keys of a Secret or ConfigMap, or those listed.
type dataRef struct {
	Kind, Name     string
	Keys, VarsKeys []string
	Optional       bool
}

// A keyRef takes one key.
type keyRef struct {
	Name, Key string
	Optional  bool
}

type secret struct{ Data map[string][]byte }

type configMap struct {
	Data       map[string]string
	BinaryData map[string][]byte
}

// data reads a Secret or a ConfigMap in the object's namespace.
//
// The controller forgives an optional one any error. Here it may only be absent:
// what the operator is forbidden to read, the runner probably reads.
func (s *Stack) data(ctx context.Context, kind, name string, optional bool) (map[string]string, error) {
	var found configMap
	var err error
	switch kind {
	case resource.Secret.Name:
		var sec secret
		sec, err = resource.Get[secret](ctx, s.client, resource.Secret.At(s.ref.Namespace, name))
		found.BinaryData = sec.Data
	case resource.ConfigMap.Name:
		found, err = resource.Get[configMap](ctx, s.client, resource.ConfigMap.At(s.ref.Namespace, name))
	default:
		err = fmt.Errorf("the kind %.40q is neither Secret nor ConfigMap", kind)
	}
	if err != nil && (!optional || !resource.Missing(err)) {
		return nil, err
	}
	data := map[string]string{}
	maps.Copy(data, found.Data)
	for key, value := range found.BinaryData {
		data[key] = string(value)
	}
	return data, nil
}

// gather merges what refs take, the later over the earlier. A listed key may be
// OLD:NEW. As in the controller, one that is absent counts as empty in a Secret
// and is skipped in a ConfigMap.
func (s *Stack) gather(ctx context.Context, refs []dataRef) (map[string]string, error) {
	all := map[string]string{}
	for _, ref := range refs {
		data, err := s.data(ctx, ref.Kind, ref.Name, ref.Optional)
		if err != nil {
			return nil, err
		}
		keys := slices.Concat(ref.Keys, ref.VarsKeys)
		if len(keys) == 0 {
			maps.Copy(all, data)
		}
		for _, key := range keys {
			from, to, renamed := strings.Cut(key, ":")
			if !renamed {
				to = from
			}
			if from == "" || to == "" || strings.Contains(to, ":") {
				return nil, fmt.Errorf("the key %.80q is neither NAME nor OLD:NEW", key)
			}
			if value, has := data[from]; has || ref.Kind == resource.Secret.Name {
				all[to] = value
			}
		}
	}
	return all, nil
}
