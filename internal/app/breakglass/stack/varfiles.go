package stack

import (
	"fmt"
	"os"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

// FileVars returns what tfVarsFiles set, the later over the earlier.
func (s *Stack) FileVars(source *os.Root) (Vars, error) {
	vars := Vars{}
	for _, name := range s.Spec.TfVarsFiles {
		text, err := readFile(source, inside(name))
		if err == nil {
			err = vars.addFile(name, text)
		}
		if err != nil {
			return nil, field("tfVarsFiles", err)
		}
	}
	return vars, nil
}

func (v Vars) addFile(name string, text []byte) error {
	body, problems := wiring.Parse(name, text)
	if problems.HasErrors() {
		return hclError(problems)
	}
	attributes, problems := body.JustAttributes()
	if problems.HasErrors() {
		return hclError(problems)
	}
	for key, attribute := range attributes {
		value, problems := attribute.Expr.Value(nil)
		if problems.HasErrors() {
			return hclError(problems)
		}
		data, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
		if err != nil {
			return fmt.Errorf("%s: JSON cannot hold this value", attribute.Range)
		}
		v[key] = data
	}
	return nil
}
