package environ

import (
	"cmp"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// A Family is variables that come under several prefixes, as ARM_ and AZURE_ do.
type Family struct {
	vars     Vars
	prefixes []string
}

// Choose returns the value of the anchor variable, or given if that is set, and
// the variables that go with it. A prefix whose anchor says something else is
// left out whole, so that one account's secret is never sent for another. One
// that says nothing comes last.
func Choose(vars Vars, key spec.Key, given, anchor string, prefixes ...string) (string, Family, error) {
	chosen, f := given, Family{vars: vars}
	var unanchored []string
	for _, prefix := range prefixes {
		value, err := key.Parse(vars.Get(prefix + anchor))
		if err != nil && given == "" {
			return "", f, diagnose.Usage("%s%s %w", prefix, anchor, err)
		}
		if err != nil {
			continue
		}
		chosen = cmp.Or(chosen, value)
		switch {
		case value == "":
			unanchored = append(unanchored, prefix)
		case strings.EqualFold(strings.TrimRight(value, "/"), strings.TrimRight(chosen, "/")):
			f.prefixes = append(f.prefixes, prefix)
		case given == "":
			return "", f, diagnose.Usage("%s%s and %s%[2]s differ", f.prefixes[0], anchor, prefix).
				Fix("Set %s to the one you mean.", diagnose.Key(key.Name))
		}
	}
	f.prefixes = append(f.prefixes, unanchored...)
	return chosen, f, nil
}

// Get returns the value of name under the first prefix that has one.
func (f Family) Get(name string) string {
	for _, prefix := range f.prefixes {
		if value := strings.TrimSpace(f.vars.Get(prefix + name)); value != "" {
			return value
		}
	}
	return ""
}
