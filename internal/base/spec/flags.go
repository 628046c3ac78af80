package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// Flags is a schema's keys on a command line.
type Flags struct {
	schema Schema
	given  map[string][]string // each key's values, in the order typed
}

type flagValue struct {
	key, kind string
	given     map[string][]string
}

func (v flagValue) String() string { return "" }
func (v flagValue) Type() string   { return v.kind }

// Set leaves the checks to Spec: pflag would quote a value that it refuses.
func (v flagValue) Set(value string) error {
	v.given[v.key] = append(v.given[v.key], value)
	return nil
}

// IsKey reports whether Bind made the flag.
func IsKey(flag *pflag.Flag) bool {
	_, ok := flag.Value.(flagValue)
	return ok
}

// FlagFor returns the flag in set that gives a key, or else the key's own name. A secret is given by its file.
func FlagFor(set *pflag.FlagSet, key string) string {
	name := key
	set.VisitAll(func(flag *pflag.Flag) {
		if v, ok := flag.Value.(flagValue); ok && (v.key == key || v.key == key+FileSuffix) {
			name = "--" + flag.Name
		}
	})
	return name
}

// Typed returns the last value that was typed for a flag that Bind made, unchecked.
func Typed(flag *pflag.Flag) string {
	v, _ := flag.Value.(flagValue)
	values := v.given[v.key]
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// Bind adds a flag for each key that is not secret.
func (t Schema) Bind(set *pflag.FlagSet) Flags {
	f := Flags{schema: t, given: map[string][]string{}}
	keys := slices.DeleteFunc(t.Keys(), func(k Key) bool { return k.Secret })
	flags, aliases := make(map[string]string, len(keys)), map[string]string{}
	for _, key := range keys {
		flags[key.Name] = key.FlagName()
		if key.Flag != "" {
			aliases[strings.ReplaceAll(key.Name, "_", "-")] = key.Flag
		}
	}
	// --config-path works as well as --kubeconfig.
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(aliases[name], name))
	})
	for _, key := range keys {
		flag := set.VarPF(flagValue{key.Name, key.Type.Name, f.given}, flags[key.Name], key.Short, flagHelp(key.Describe(), flags))
		switch key.Type.Name {
		case Bool.Name:
			flag.NoOptDefVal = "true"
		case List.Name:
			flag.Usage += " (repeat the flag, or give a JSON list)"
		case Object.Name:
			flag.Usage += " (a JSON object)"
		}
	}
	return f
}

// flagHelp drops the backquotes, and calls the keys between them by their flags.
func flagHelp(help string, flags map[string]string) string {
	parts := strings.Split(help, "`")
	for i := 1; i < len(parts); i += 2 {
		flag, ok := flags[parts[i]]
		if ok {
			parts[i] = "--" + flag
		}
	}
	return strings.Join(parts, "")
}

// Spec returns what the parsed flags say. A repeated flag adds to a list, and replaces any other value.
func (f Flags) Spec() (Spec, error) {
	raw := map[string]string{}
	for _, key := range f.schema.Keys() {
		values := f.given[key.Name]
		switch {
		case len(values) == 0:
			continue
		case key.Type.Name == List.Name:
			raw[key.Name] = joinList(key, values)
		default:
			raw[key.Name] = values[len(values)-1]
		}
	}
	s, err := f.schema.Parse(raw)
	if err != nil {
		return nil, err
	}
	_, secret := f.schema.splitFormat1(s)
	for _, key := range f.schema.Keys() {
		if secret[key.Name] == "" {
			continue
		}
		err := diagnose.Usage("--%s seems to hold a secret, and every user can see a command line", key.FlagName())
		if key.SecretIf != nil {
			return nil, err.Fix("Put %s in KUBEMINT_SPEC.", key.Name)
		}
		return nil, err.Fix("Put %s in KUBEMINT_SPEC, or let the plugin inherit the value from the environment.", key.Name)
	}
	return s, nil
}

// joinList makes one JSON list of plain values and JSON lists. If a list is malformed it returns that, for Parse to refuse.
func joinList(key Key, values []string) string {
	var items []string
	for _, value := range values {
		if isPlain(value) {
			items = append(items, value)
			continue
		}
		list, err := key.Parse(value)
		if err != nil {
			return value
		}
		items = append(items, Spec{key.Name: list}.List(key)...)
	}
	return JSON(items)
}

func isPlain(value string) bool {
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	return value != "" && value != "null" && value[0] != '['
}

// Empty returns the name of a flag for one of keys that was given without a value, or "".
func (f Flags) Empty(keys []Key) string {
	for _, key := range (Schema{{Keys: keys}}).Keys() {
		values := f.given[key.Name]
		if key.Type.Name != List.Name && len(values) > 1 {
			values = values[len(values)-1:]
		}
		if slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
			return key.FlagName()
		}
	}
	return ""
}

// Args returns the flags that Bind reads back as s, which must hold no secret.
func (t Schema) Args(s Spec) []string {
	var args []string
	for _, key := range t.Keys() {
		value := s[key.Name]
		if value != "" {
			// One element, since Terraform drops empty ones and a value may start with a dash.
			args = append(args, "--"+key.FlagName()+"="+value)
		}
	}
	return args
}
