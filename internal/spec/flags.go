package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubemint/kubemint/internal/diagnose"
)

// Flags is a table's keys on a command line.
type Flags struct {
	table Schema
	raw   map[string]string
}

type flagValue struct {
	key, kind string
	raw       map[string]string
}

func (v flagValue) String() string { return "" }
func (v flagValue) Type() string   { return v.kind }

// Set leaves the checks to Spec: pflag would quote a value that it refuses.
func (v flagValue) Set(value string) error {
	v.raw[v.key] = value
	return nil
}

// Bind adds a flag for each key that is not secret.
func (t Schema) Bind(set *pflag.FlagSet) Flags {
	f := Flags{table: t, raw: map[string]string{}}
	keys := slices.DeleteFunc(t.Keys(), func(k Key) bool { return k.Secret })
	flags, aliases := make(map[string]string, len(keys)), map[string]string{}
	for _, key := range keys {
		if flags[key.Name] = key.FlagName(); key.Flag != "" {
			aliases[strings.ReplaceAll(key.Name, "_", "-")] = key.Flag
		}
	}
	// --config-path works as well as --kubeconfig.
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(aliases[name], name))
	})
	for _, key := range keys {
		flag := set.VarPF(flagValue{key.Name, key.Type.Name, f.raw}, flags[key.Name], key.Short, flagHelp(key.Help, flags))
		if key.Type.Name == Bool.Name {
			flag.NoOptDefVal = "true"
		}
	}
	return f
}

// flagHelp drops the backquotes, and calls the keys between them by their flags.
func flagHelp(help string, flags map[string]string) string {
	parts := strings.Split(help, "`")
	for i := 1; i < len(parts); i += 2 {
		if flag, ok := flags[parts[i]]; ok {
			parts[i] = "--" + flag
		}
	}
	return strings.Join(parts, "")
}

// Spec returns what the parsed flags say.
func (f Flags) Spec() (Spec, error) {
	s, err := f.table.Parse(f.raw)
	if err != nil {
		return nil, err
	}
	_, secret := f.table.splitFormat1(s)
	for name := range secret {
		return nil, diagnose.Usage("--%s seems to hold a secret, and every user can see a command line", name).
			Fix("Put %s in KUBEMINT_SPEC, or let the plugin inherit the value from the environment.", name)
	}
	return s, nil
}

// Empty returns the name of a flag for one of keys that was given without a value, or "".
func (f Flags) Empty(keys []Key) string {
	for _, key := range (Schema{{Keys: keys}}).Keys() {
		if value, given := f.raw[key.Name]; given && strings.TrimSpace(value) == "" {
			return key.FlagName()
		}
	}
	return ""
}

// Args returns the flags that Bind reads back as s, which must hold no secret.
func (t Schema) Args(s Spec) []string {
	var args []string
	for _, key := range t.Keys() {
		if value := s[key.Name]; value != "" {
			// One element, since Terraform drops empty ones and a value may start with a dash.
			args = append(args, "--"+key.FlagName()+"="+value)
		}
	}
	return args
}
