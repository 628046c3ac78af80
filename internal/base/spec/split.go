package spec

import (
	"maps"

	"github.com/kubemint/kubemint/internal/base/redact"
)

// Split divides the schema's keys in s into those that may be shown and the
// inline secrets. A list or object with one secret-looking entry is secret whole.
func (t Schema) Split(s Spec) (public, secret Spec) {
	return t.split(s, redact.Args, func(key Key, name, value string) bool {
		return redact.Variable(name, value) || key.Variables && !redact.PlainVariable(name)
	})
}

// splitFormat1 is Split by the narrower guess that released recipes and paths rest on.
func (t Schema) splitFormat1(s Spec) (public, secret Spec) {
	return t.split(s, redact.ArgsFormat1, func(_ Key, name, value string) bool { return redact.LooksSecret(name, value) })
}

func (t Schema) split(s Spec, secretArgs func([]string) []string, secretEntry func(k Key, name, value string) bool) (public, secret Spec) {
	public, secret = t.Only(s), Spec{}
	for _, key := range t.Keys() {
		if public[key.Name] == "" {
			continue
		}
		isSecret := key.Secret || key.SecretIf != nil && key.SecretIf(s.Get(key))
		switch key.Type.Name {
		case List.Name:
			isSecret = len(secretArgs(s.List(key))) > 0
		case Object.Name:
			for name, value := range s.Object(key) {
				isSecret = isSecret || secretEntry(key, name, value)
			}
		}
		if isSecret {
			secret[key.Name] = public[key.Name]
			delete(public, key.Name)
		}
	}
	return public, secret
}

// Masked returns the schema's keys in s with the inline secrets taken out. Unlike
// Split, it keeps the other entries of a list or object. It is only for hashing.
func (t Schema) Masked(s Spec) Spec {
	public, secret := t.splitFormat1(s)
	for _, key := range t.Keys() {
		if !secret.Has(key) {
			continue
		}
		switch key.Type.Name {
		case List.Name:
			public[key.Name] = JSON(redact.MaskFormat1(s.List(key)))
		case Object.Name:
			entries := s.Object(key)
			maps.DeleteFunc(entries, redact.LooksSecret)
			public[key.Name] = JSON(entries)
		}
	}
	return public
}
