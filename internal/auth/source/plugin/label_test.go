package plugin

import (
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/environ"
)

func TestLabelsHoldNamesAndNoSecret(t *testing.T) {
	for _, test := range []struct{ args, variable, want string }{
		{"--region eu eks get-token --cluster-name=prod --output json", "AWS_PROFILE=ops",
			"plugin tool --region=eu eks get-token --cluster-name=prod AWS_PROFILE=ops"},
		{"login alice -p hunter --client-id web --client-secret madeup", "API_KEY=madeup", "plugin tool login alice --client-id=web"},
		{"login Zm9vYmFy next", "", "plugin tool login"},
		{"--user me:madeup", "", "plugin tool"},
		{"get-token", environ.WrappedVar + "=user=arn%3Aprod&v=1", "plugin tool of user arn:prod"},
	} {
		in := source.Input{Env: environ.Environment{Vars: environ.Vars{test.variable}}}
		p := plugin{Command: Command{Args: strings.Fields(test.args)}, in: in, path: "/bin/tool"}
		if p.label() != test.want {
			t.Errorf("got %q, want %q", p.label(), test.want)
		}
	}
}
