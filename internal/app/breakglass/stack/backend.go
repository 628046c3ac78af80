package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const (
	kubernetesBackend = "kubernetes"
	overrideFile      = "backend_override.tf"
)

type backendSpec struct {
	Disable, InClusterConfig                      bool
	SecretSuffix, CustomConfiguration, ConfigPath string
	Labels                                        map[string]string
}

type cloudSpec struct {
	Organization, Hostname, Token string
	Workspaces                    struct {
		Name string
		Tags []string
	}
}

// A Backend is where the module keeps its state.
type Backend struct {
	Type string
	// Location is set for the kubernetes backend, and Labels are those that the
	// runner looks for there.
	Location *tfstate.Location
	Labels   map[string]string
	// ConfigFile, if any, is for init's -backend-config. Pairs would show in argv.
	ConfigFile string

	// file is the one that names it, and block its text if we wrote that.
	file  string
	block []byte
}

// writeBackend writes the controller's override, and then reads the module to
// see which backend has won.
func (s *Stack) writeBackend(ctx context.Context, m *Module, source *os.Root) error {
	override := s.override()
	if override != nil {
		if err := writeFile(m.root, overrideFile, override); err != nil {
			return err
		}
	}
	pairs, err := s.gather(ctx, s.Spec.BackendConfigsFrom)
	if err != nil {
		return field("backendConfigsFrom", err)
	}
	var config []byte
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		line, err := setting(key, pairs[key])
		if err != nil {
			return field("backendConfigsFrom", err)
		}
		config = append(config, line...)
	}
	block, err := findBackend(source, s.Path())
	if err != nil {
		return err
	}
	m.Backend = Backend{Type: block.kind, file: block.file}
	if block.file == overrideFile {
		m.Backend.block = override
	}
	switch block.kind {
	case "local":
		return diagnose.Failure("the stack has no remote backend, so its state is in the runner and cannot be reached from here").
			Fix("If the module does name one, check that its file is valid.")
	case kubernetesBackend:
		given, _ := wiring.Parse("", config)
		maps.Copy(block.settings, settingsIn(given))
		if namesKubeconfig(block.settings) {
			m.Notes = append(m.Notes, "the backend's own kubeconfig: if that leads to another cluster, the state here is not the live one")
		}
		return m.Backend.locate(block.settings, s.Workspace(), cmp.Or(m.Env["KUBE_NAMESPACE"], "default"))
	}
	if len(config) == 0 {
		return nil
	}
	const name = lastPrefix + ".tfbackend"
	m.Backend.ConfigFile = filepath.Join(m.Dir, name)
	return writeFile(m.root, name, config)
}

// override returns nil if the module's own backend is to be used.
func (s *Stack) override() []byte {
	config := cmp.Or(s.Spec.BackendConfig, &backendSpec{SecretSuffix: s.ref.Name})
	switch {
	case s.Spec.Cloud != nil:
		return s.Spec.Cloud.block()
	case config.Disable:
		return nil
	case config.CustomConfiguration != "":
		return []byte("terraform {\n" + config.CustomConfiguration + "\n}\n")
	}
	location := tfstate.Location{Namespace: s.ref.Namespace, Suffix: config.SecretSuffix}
	return kubernetesBlock(location, config.Labels, config.ConfigPath, config.InClusterConfig)
}

func namesKubeconfig(settings map[string]cty.Value) bool {
	is := func(key string, want cty.Value) bool {
		v, has := settings[key]
		return has && v.RawEquals(want)
	}
	_, one := settings["config_path"]
	_, several := settings["config_paths"]
	inCluster := is("in_cluster_config", cty.True) || is("in_cluster_config", cty.StringVal("true"))
	return !inCluster && (several || one && !is("config_path", cty.StringVal("")))
}

func (b *Backend) locate(settings map[string]cty.Value, workspace, namespace string) error {
	text := func(key string) string {
		if v, has := settings[key]; has && v.IsKnown() && !v.IsNull() && v.Type() == cty.String {
			return v.AsString()
		}
		return ""
	}
	if _, has := settings["host"]; has {
		return diagnose.Failure("the backend sets host, so the state may be in another cluster").
			Fix("break-glass works only on a state Secret in the object's own cluster.")
	}
	if _, has := settings["namespace"]; has {
		namespace = text("namespace")
	}
	b.Location = &tfstate.Location{Namespace: namespace, Workspace: workspace, Suffix: text("secret_suffix")}
	if b.Location.Suffix == "" || namespace == "" {
		return diagnose.Failure("the backend's secret_suffix or namespace is empty, or is not a plain string").
			Fix("spec.backendConfig.secretSuffix has no default: set it.")
	}
	labels, has := settings["labels"]
	if has && labels.IsWhollyKnown() && !labels.IsNull() && labels.Type().IsObjectType() {
		b.Labels = map[string]string{}
		for key, v := range labels.AsValueMap() {
			if v.Type() == cty.String && !v.IsNull() {
				b.Labels[key] = v.AsString()
			}
		}
	}
	return nil
}

// Connect points the kubernetes backend at the Secrets with these labels, through kubeconfig.
func (m *Module) Connect(labels map[string]string, kubeconfig string) error {
	m.Backend.block = kubernetesBlock(*m.Backend.Location, labels, kubeconfig, false)
	// The last override wins.
	return writeFile(m.root, max(lastPrefix, m.Backend.file)+"_override.tf", m.Backend.block)
}

func kubernetesBlock(location tfstate.Location, labels map[string]string, kubeconfig string, inCluster bool) []byte {
	return fmt.Appendf(nil, `terraform {
  backend "kubernetes" {
    secret_suffix     = %s
    namespace         = %s
    labels            = %s
    config_path       = %s
    in_cluster_config = %t
  }
}
`, hclString(location.Suffix), hclString(location.Namespace), hclMap(labels), hclString(kubeconfig), inCluster)
}

func (c cloudSpec) block() []byte {
	workspaces := "name = " + hclString(c.Workspaces.Name)
	if len(c.Workspaces.Tags) > 0 {
		var tags []string
		for _, tag := range c.Workspaces.Tags {
			tags = append(tags, hclString(tag))
		}
		workspaces = "tags = [" + strings.Join(tags, ", ") + "]"
	}
	return fmt.Appendf(nil, `terraform {
  cloud {
    organization = %s
    hostname     = %s
    token        = %s
    workspaces { %s }
  }
}
`, hclString(c.Organization), hclString(c.Hostname), hclString(c.Token), workspaces)
}

// setting returns a -backend-config pair as a line of a file. It guesses what an
// engine learns from the backend's schema: whether the value is text or a
// constant list or map. A JSON object is taken for a key file's text.
func setting(key, text string) (string, error) {
	if !hclsyntax.ValidIdentifier(key) {
		return "", fmt.Errorf("%.80q is not the name of a setting", key)
	}
	collection := strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") && !json.Valid([]byte(text))
	if collection && isConstant(text) {
		return key + " = (\n" + text + "\n)\n", nil
	}
	return key + " = " + hclString(text) + "\n", nil
}

func isConstant(text string) bool {
	expr, problems := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	if problems.HasErrors() {
		return false
	}
	_, problems = expr.Value(nil)
	return !problems.HasErrors()
}
