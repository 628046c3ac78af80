package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/text"
)

// A Spec maps keys to checked values in their one spelling. An unset key is absent.
type Spec map[string]string

// Parse checks raw against the table.
func (t Schema) Parse(raw map[string]string) (Spec, error) {
	keys := t.Keys()
	s := Spec{}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		i := slices.IndexFunc(keys, func(k Key) bool { return k.Name == name })
		if i < 0 {
			return nil, unknownKey(name, keys)
		}
		value, err := keys[i].Parse(raw[name])
		if err != nil {
			return nil, diagnose.Usage("%s %w", diagnose.Key(name), err)
		}
		if value != "" {
			s[name] = value
		}
	}
	for _, key := range keys {
		if forms := s.Given(key); len(forms) > 1 {
			return nil, diagnose.Usage("%s say the same thing", diagnose.Keys(forms, " and ")).Fix("Keep one of them.")
		}
	}
	return s, nil
}

// Parse checks one value and returns its one spelling, or "" if it is unset.
func (k Key) Parse(value string) (string, error) {
	if value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")); value == "" {
		return "", nil
	}
	value, err := k.Type.canonical(value)
	if err == nil && k.Check != nil {
		err = k.Check(value)
	}
	return value, err
}

func unknownKey(name string, keys []Key) error {
	var spellings []string
	for _, key := range keys {
		spellings = append(spellings, key.Name, key.FlagName())
	}
	err := diagnose.Usage("unknown key %.40q", name)
	nearest, ok := Nearest(name, spellings)
	if !ok {
		return err.Fix("`kubemint help keys` lists the keys.")
	}
	// A name may be another key's flag too, as kubeconfig is, and then means its own key.
	i := slices.IndexFunc(keys, func(k Key) bool { return k.Name == nearest })
	if i < 0 {
		i = slices.Index(spellings, nearest) / 2
	}
	return err.Fix("Did you mean %q?", keys[i].Name)
}

// Nearest returns the known name that a mistyped one most likely stands for, if any is close.
func Nearest(typed string, known []string) (string, bool) {
	typed = strings.ToLower(typed[:min(len(typed), 64)])
	nearest, least := "", max(2, len(typed)/2)+1
	for _, name := range known {
		if distance := levenshtein.ComputeDistance(typed, name); distance < least {
			nearest, least = name, distance
		}
	}
	return nearest, nearest != ""
}

// Given returns the names under which s sets any of keys, in any form.
func (s Spec) Given(keys ...Key) []string {
	var names []string
	for _, key := range keys {
		if s[key.Name] != "" {
			names = append(names, key.Name)
		}
		for _, suffix := range []string{FileSuffix, EnvSuffix} {
			if key.Secret && s[key.Name+suffix] != "" {
				names = append(names, key.Name+suffix)
			}
		}
	}
	return names
}

// Has reports whether s sets any of keys, in any form.
func (s Spec) Has(keys ...Key) bool { return len(s.Given(keys...)) > 0 }

// Need returns an error for the first of keys that s lacks. The subject says who needs it.
func (s Spec) Need(subject string, keys ...Key) error {
	for _, key := range keys {
		if !s.Has(key) {
			return diagnose.Usage("%s needs %s", subject, diagnose.Key(key.Name)).Fix("%s: %s.", diagnose.Key(key.Name), key.Help)
		}
	}
	return nil
}

// Get returns a key's value, or else its default.
func (s Spec) Get(k Key) string { return cmp.Or(s[k.Name], k.Default) }

// Bool returns the value of a Bool key.
func (s Spec) Bool(k Key) bool { return s[k.Name] == "true" }

// Duration returns the value of a Duration key, or 0.
func (s Spec) Duration(k Key) time.Duration {
	d, _ := time.ParseDuration(s.Get(k))
	return d
}

// List returns the value of a List key.
func (s Spec) List(k Key) (items []string) {
	_ = json.Unmarshal([]byte(s[k.Name]), &items)
	return items
}

// Object returns the value of an Object key.
func (s Spec) Object(k Key) (entries map[string]string) {
	_ = json.Unmarshal([]byte(s[k.Name]), &entries)
	return entries
}

// With returns a copy of s in which the keys of other win.
func (s Spec) With(other Spec) Spec {
	merged := make(Spec, len(s)+len(other))
	maps.Copy(merged, s)
	maps.Copy(merged, other)
	return merged
}

// Hash names s by its content.
func (s Spec) Hash() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		parts = append(parts, name, s[name])
	}
	return text.Digest(parts...)
}

// Only returns the part of s that the table declares.
func (t Schema) Only(s Spec) Spec {
	only := Spec{}
	for _, key := range t.Keys() {
		if value := s[key.Name]; value != "" {
			only[key.Name] = value
		}
	}
	return only
}
