package access

import (
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/tfexternal"
)

func environmentSpec(vars environ.Vars) (spec.Spec, error) {
	text := vars.Get(environ.SpecVar)
	if strings.TrimSpace(text) == "" {
		return spec.Spec{}, nil
	}
	raw, err := tfexternal.ParseQuery([]byte(text))
	if err != nil {
		return nil, diagnose.Usage("%s is %w", environ.SpecVar, err).Fix(`It takes a spec, such as {"host": "…", "token_file": "…"}.`)
	}
	s, err := Schema.Parse(raw)
	if err != nil {
		return nil, diagnose.Usage("%s: %w", environ.SpecVar, err)
	}
	return s, nil
}

// Amend returns KUBEMINT_SPEC with flags on top. The two may not name
// different clusters or identities: one's credential would go to the other's server.
func Amend(flags spec.Spec, vars environ.Vars) (spec.Spec, error) {
	base, err := environmentSpec(vars)
	if err != nil || len(base) == 0 {
		return flags, err
	}
	for _, name := range flags.Given(Selectors()...) {
		if base[name] != "" && base[name] != flags[name] {
			return nil, diagnose.Usage("the flags and %s differ on %s", environ.SpecVar, name).
				Fix("Unset %s, or drop that flag.", environ.SpecVar)
		}
	}
	for what, keysOf := range map[string]func(spec.Spec) []string{
		"a cluster":   Named,
		"an identity": SourceKeys,
	} {
		differs := slices.ContainsFunc(keysOf(flags), func(name string) bool { return flags[name] != base[name] })
		if differs && len(keysOf(base)) > 0 {
			return nil, diagnose.Usage("both the flags and %s name %s", environ.SpecVar, what).
				Fix("Unset %s, or drop those flags.", environ.SpecVar)
		}
	}
	return base.With(flags), nil
}
