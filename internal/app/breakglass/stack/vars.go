package stack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/template"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
)

// typeSuffix marks the key that holds another key's type.
const typeSuffix = "__type"

// Vars are Terraform's input variables.
type Vars map[string]json.RawMessage

// JSON returns the content of a .tfvars.json file.
func (v Vars) JSON() ([]byte, error) {
	data, err := json.MarshalIndent(v, "", "  ")
	return append(data, '\n'), err
}

// Vars returns what the controller generates: values, vars and varsFrom, the
// later over the earlier.
func (s *Stack) Vars(ctx context.Context) (Vars, error) {
	vars := Vars{}
	inputs, err := s.inputs(ctx)
	if err != nil {
		return nil, field("readInputsFromSecrets", err)
	}
	if len(s.Spec.Values) > 0 {
		vars["values"], err = renderValues(string(s.Spec.Values), inputs)
		if err != nil {
			return nil, field("values", err)
		}
	}
	for _, v := range s.Spec.Vars {
		vars[v.Name] = v.Value // null if there is only valueFrom, which the controller never reads
	}
	from, err := s.gather(ctx, s.Spec.VarsFrom)
	for name, value := range from {
		vars[name], _ = json.Marshal(value) // a string always encodes
	}
	return vars, field("varsFrom", err)
}

// inputs returns the data for the template in values.
func (s *Stack) inputs(ctx context.Context) (map[string]any, error) {
	inputs := map[string]any{}
	for _, input := range s.Spec.ReadInputsFromSecrets {
		data, err := s.data(ctx, resource.Secret.Name, input.Name, false)
		if err != nil {
			return nil, err
		}
		values := map[string]any{}
		for key, text := range data {
			if typ, has := data[key+typeSuffix]; has {
				values[key], err = typed(text, typ)
				if err != nil {
					return nil, fmt.Errorf("%q in the Secret %q does not have the type that %s gives it", key, input.Name, typeSuffix)
				}
			} else if !strings.HasSuffix(key, typeSuffix) {
				values[key] = text
			}
		}
		inputs[input.As] = values
	}
	return inputs, nil
}

// typed decodes another stack's output. Its errors may quote it.
func typed(text, typ string) (plain any, err error) {
	t, err := ctyjson.UnmarshalType([]byte(typ))
	if err != nil {
		return nil, err
	}
	value, err := ctyjson.Unmarshal([]byte(text), t)
	if err != nil {
		return nil, err
	}
	data, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &plain)
	return plain, err
}

// renderValues treats the JSON text itself as the template, as the controller does.
func renderValues(text string, inputs map[string]any) (json.RawMessage, error) {
	data, err := render(template.New("values").Delims("${{", "}}"), text, inputs)
	if err == nil && !json.Valid(data) {
		return nil, errors.New("it is not JSON once its inputs are filled in; " +
			"the controller does not escape their quotes and line breaks either")
	}
	return data, err
}
