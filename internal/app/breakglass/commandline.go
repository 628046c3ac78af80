package breakglass

import (
	"maps"
	"slices"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// commandLine returns a break-glass command for this object that reaches the
// same cluster as the same identity, from any folder and under any current context.
func (s *session) commandLine(flags ...string) string {
	r := s.access.Request()
	keys, _ := access.RecipeSchema.Split(r.Spec)
	keys["config_context"], keys["namespace"] = r.Pin.Context, s.ref.Namespace
	keys[plugin.EnvKey.Name] = r.Spec.Get(plugin.EnvKey) // it was a flag, unless it goes below
	// What KUBEMINT_SPEC gives stays there, with its secrets.
	inherited, _ := access.Amend(spec.Spec{}, r.Env.Vars)
	maps.DeleteFunc(keys, func(name, value string) bool { return value == inherited[name] })
	return diagnose.Command(slices.Concat([]string{"kubemint", "break-glass", s.ref.Name}, flags, access.TypedArgs(keys, r.Env))...)
}

func (s *session) restoreLine(backup string) string {
	flags := []string{"--restore=" + backup}
	// Another backend is reached through the module.
	if s.SourceDir != "" && s.module != nil && s.module.Backend.Location == nil {
		flags = append(flags, "--source-dir="+s.SourceDir)
	}
	return s.commandLine(flags...)
}
