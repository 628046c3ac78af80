package access

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
)

// FromRecipe returns what a recipe asks for when it runs in env.
func FromRecipe(ctx context.Context, r recipe.Recipe, env environ.Environment) (Request, error) {
	if r.OuterEnv {
		env.Vars = environ.OfParent(env.Vars)
	}
	// A saved plan may be applied in another folder. A provider starts in the
	// root module, so there the current folder stands in for one that is gone.
	if _, err := os.Stat(env.Abs(r.Dir)); err == nil || env.Vars.Get("TF_PLUGIN_MAGIC_COOKIE") == "" {
		env.Dir = env.Abs(r.Dir)
	}
	s, err := recipeSpec(ctx, r, env)
	return Request{Spec: s, Env: env, Pin: recipe.Pin{Server: r.Server, CA: r.CA}, carried: r.Impersonation, RelayPort: r.RelayPort}, err
}

func recipeSpec(ctx context.Context, r recipe.Recipe, env environ.Environment) (spec.Spec, error) {
	switch {
	case len(r.Plugin) > 0:
		return plugin.Wrap(r.Spec, r.Plugin)
	case r.Secrets != "":
		if secrets, given := secretsFromVariable(r, env.Vars); given {
			return r.Spec.With(secrets), nil
		}
		secrets, err := LoadSecrets(ctx, r.Secrets, env)
		return r.Spec.With(secrets), err
	case r.Generated:
		return r.Spec, nil // it is whole: a stray KUBEMINT_SPEC must not change it
	}
	return Amend(r.Spec, env.Vars)
}

// secretsFromVariable returns the inline secrets in KUBEMINT_SPEC, if that is the spec which r was made from.
func secretsFromVariable(r recipe.Recipe, vars environ.Vars) (secret spec.Spec, given bool) {
	s, _ := environmentSpec(vars) // a stray one that is broken has no secrets
	public, secret := RecipeSchema.Split(s)
	pinned := spec.Spec{ContextKey.Name: r.Spec.Get(ContextKey)}
	vouched := r.SpecHasSecrets && len(secret) > 0 && maps.Equal(public.With(pinned), r.Spec.With(pinned))
	// The first release named the secrets by the plain hash, and saved plans hold such recipes.
	return secret, vouched || r.Secrets == SpecHash(s)
}

// SpecHash names a cluster and an identity, secrets included. Whoever sees it can test guesses of those.
func SpecHash(s spec.Spec) string { return RecipeSchema.Only(s).Hash() }

// SecretsID is the name under which r's inline secrets are stored on this machine. It may be shown.
func (r Request) SecretsID() string {
	s, _ := store.ForEnv(r.Env) // storing under the name reports a failure
	return s.Name(SpecHash(r.Spec))
}

// PortableSecretsID is a name for the inline secrets of s that is the same on every machine, or "" if s has none.
// It is for a result that Terraform keeps. No machine's salt can protect it, so it makes each guess slow instead.
func PortableSecretsID(s spec.Spec) string {
	if _, secret := RecipeSchema.Split(s); len(secret) == 0 {
		return ""
	}
	id, _ := pbkdf2.Key(sha256.New, SpecHash(s), []byte("kubemint inline secrets"), 20_000, sha256.Size) // the sizes are valid
	return hex.EncodeToString(id)
}

// LoadSecrets returns a recipe's inline secrets from the store.
func LoadSecrets(ctx context.Context, id string, env environ.Environment) (spec.Spec, error) {
	s, err := store.ForEnv(env)
	if err != nil {
		return nil, err
	}
	secret, err := store.Load[spec.Spec](ctx, s, store.Secrets, id)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("they are not stored on this machine")
	}
	if err != nil {
		return nil, diagnose.Failure("cannot get this recipe's inline secrets: %w", err).
			Fix("Plan again. For a saved plan, use `kubemint run --plan FILE -- terraform apply FILE`.")
	}
	return secret, nil
}

// TypedArgs returns s, which must hold no secret, as flags for a person to run
// in any folder: each on one line, and with absolute paths.
func TypedArgs(s spec.Spec, env environ.Environment) []string {
	s = WithAbsolutePaths(s, env)
	for _, key := range Schema.Keys() {
		if key.Type.Name == spec.PEM.Name && s[key.Name] != "" {
			s[key.Name] = base64.StdEncoding.EncodeToString([]byte(s[key.Name]))
		}
	}
	return Schema.Args(s)
}

// WithAbsolutePaths returns a copy of s that means the same in any folder.
func WithAbsolutePaths(s spec.Spec, env environ.Environment) spec.Spec {
	s = s.With(nil)
	for _, key := range Schema.Keys() {
		switch value := s[key.Name]; {
		case value == "":
		case key.Name == PathKey.Name:
			s[key.Name] = strings.Join(Paths(value, env), string(filepath.ListSeparator))
		case key.Type.Name == spec.Path.Name && (key.Name != plugin.CommandKey.Name || filepath.Base(value) != value):
			s[key.Name] = env.Abs(value)
		}
	}
	return s
}
