package provider

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/testutil"
)

// keysOfBlock reads a provider block that is given as JSON, in which the text "?" is unknown.
func keysOfBlock(t *testing.T, block string) (known spec.Spec, unknown bool, diags diag.Diagnostics) {
	var schema framework.SchemaResponse
	New("", environ.Environment{}).Schema(t.Context(), framework.SchemaRequest{}, &schema)
	//nolint:staticcheck // it is the short way to a value of this large type
	value := testutil.Must(tftypes.ValueFromJSON([]byte(block), schema.Schema.Type().TerraformType(t.Context())))(t)
	value = testutil.Must(tftypes.Transform(value, func(_ *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
		if v.Type().Is(tftypes.String) && textOf(v) == "?" {
			return unknownText(), nil
		}
		return v, nil
	}))(t)
	settings := readKeys(withKubernetesNames(value, &diags), providerKeys(), &diags)
	return settings.Spec, settings.Unknown, diags
}

func TestTheKubernetesProvidersArgumentsBecomeKeys(t *testing.T) {
	const exec = `"exec": [{"api_version": "client.authentication.k8s.io/v1beta1", "command": "aws", "args": ["eks"], "env": {"A": "b"}}]`
	for name, c := range map[string]struct {
		block   string
		want    spec.Spec
		unknown bool
	}{
		"exec": {block: `{"host": "h", ` + exec + `}`, want: spec.Spec{
			"host": "h", "command": "aws", "args": `["eks"]`, "env": `{"A":"b"}`, "api_version": "client.authentication.k8s.io/v1beta1"}},
		"a token comes before exec": {block: `{"host": "h", "token": "t", ` + exec + `}`, want: spec.Spec{"host": "h", "token": "t"}},
		"an empty token does not": {block: `{"host": "h", "token": "", "exec": [{"command": "aws"}]}`,
			want: spec.Spec{"host": "h", "command": "aws"}},
		"an unknown argument": {block: `{"host": "h", "exec": [{"command": "aws", "args": ["?"]}]}`,
			want: spec.Spec{"host": "h", "command": "aws"}, unknown: true},
		"a cluster with count = 0": {block: `{"host": "", "exec": [{"command": "aws", "args": ["eks", null]}]}`,
			want: spec.Spec{"command": "aws", "args": `["eks",""]`}},
		"an unknown token may turn out empty": {block: `{"host": "h", "token": "?", "exec": [{"command": "aws"}]}`,
			want: spec.Spec{"host": "h", "command": "aws"}, unknown: true},
		"several paths": {block: `{"config_paths": ["a", "b"]}`,
			want: spec.Spec{"config_path": "a" + string(filepath.ListSeparator) + "b"}},
		"an unknown path": {block: `{"config_paths": ["a", "?"]}`, unknown: true},
		"AKS's login":     {block: `{"host": "h", "username": "?", "password": "p"}`, want: spec.Spec{"host": "h"}},
	} {
		got, unknown, diags := keysOfBlock(t, c.block)
		if !maps.Equal(got, c.want) || unknown != c.unknown || diags.HasError() {
			t.Errorf("%s: got %v, unknown %t, %v", name, got, unknown, diags)
		}
	}
}

func TestTwoNamesForOneSettingAreRefused(t *testing.T) {
	for _, block := range []string{
		`{"config_path": "a", "config_paths": ["b"]}`,
		`{"host": "h", "exec": [{"command": "a"}, {"command": "b"}]}`,
		`{"host": "h", "plugin_args": ["a"], "exec": [{"command": "b"}]}`,
	} {
		if _, _, diags := keysOfBlock(t, block); !diags.HasError() || !strings.Contains(diags[0].Detail(), "Keep one") {
			t.Errorf("%s: got %v", block, diags)
		}
	}
}
