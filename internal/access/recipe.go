package access

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/source/incluster"
	"github.com/kubemint/kubemint/internal/source/plugin"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/store"
)

// A recipe is a `kubemint credential` command line. Kubeconfigs and saved plans
// hold recipes, so every later release must read this format.
const (
	recipeFormat = "1"
	maxUnwrap    = 100 // each `export KUBECONFIG=$(kubemint kubeconfig)` in a shell adds one
)

// recipeArgs returns the arguments that lead back to a, without its secrets.
func (a *Access) recipeArgs() []string {
	r := a.request
	public, secret := Schema.Persistent().Split(r.Spec)
	if r.Pin.Context != "" {
		public[ContextKey.Name] = r.Pin.Context
	}
	args := append([]string{"credential", "--recipe=" + recipeFormat}, Schema.Args(public)...)
	if r.Pin.Server != "" {
		args = append(args, "--expect-server="+r.Pin.Server)
	}
	if len(r.Pin.CA) > 0 {
		args = append(args, "--found-ca="+base64.StdEncoding.EncodeToString(r.Pin.CA))
	}
	if len(secret) > 0 {
		args = append(args, "--secrets="+lasting(r.Spec).Hash())
	}
	if r.ForChild {
		args = append(args, "--outer-env")
	}
	return append(args, "--root="+r.Env.Dir)
}

// TypedArgs returns s, which must hold no secret, as flags for a person to run
// in any folder: each on one line, and with absolute paths.
func TypedArgs(s spec.Spec, place environ.Environment) []string {
	s = maps.Clone(s)
	for _, key := range Schema.Keys() {
		switch value := s.Get(key); {
		case value == "":
		case key.Type.Name == spec.PEM.Name:
			s[key.Name] = base64.StdEncoding.EncodeToString([]byte(value))
		case key.Name == pathKey.Name:
			s[key.Name] = strings.Join(configPaths(Request{Spec: s, Env: place}), string(filepath.ListSeparator))
		case key.Type.Name == spec.Path.Name && (key.Name != plugin.CommandKey.Name || filepath.Base(value) != value):
			s[key.Name] = place.Abs(value)
		}
	}
	return Schema.Args(s)
}

// ownCommand prefers the bare name, which survives upgrades and other machines.
func ownCommand() (string, error) {
	self, err := os.Executable()
	if err == nil && isSelf("kubemint") {
		return "kubemint", nil
	}
	return self, err
}

func isSelf(command string) bool {
	path, err := exec.LookPath(command)
	if err != nil {
		return false
	}
	self, err := os.Executable()
	return err == nil && sameFile(path, self)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// RecipeFlags is the command line of `kubemint credential`.
type RecipeFlags struct {
	set                           *pflag.FlagSet
	keys                          spec.Flags
	format, server, secrets, root string
	ca                            []byte
	outer                         bool
}

// BindRecipe adds the flags to set.
func BindRecipe(set *pflag.FlagSet) *RecipeFlags {
	f := &RecipeFlags{set: set, keys: Schema.Persistent().Bind(set)}
	set.StringVar(&f.root, "root", "", "Folder that relative paths start at (default: the current one)")
	set.StringVar(&f.server, "expect-server", "", "Fail if the kubeconfig no longer names this server")
	set.BytesBase64Var(&f.ca, "found-ca", nil, "CA of that server, if a source looked both up")
	set.StringVar(&f.format, "recipe", "", "Format of a recipe that kubemint wrote")
	set.StringVar(&f.secrets, "secrets", "", "Name of that recipe's stored secrets")
	set.BoolVar(&f.outer, "outer-env", false, "Use the variables that \"run\" hid from its command")
	return f
}

// Request returns what the parsed flags ask for.
func (f *RecipeFlags) Request(ctx context.Context, place environ.Environment) (r Request, err error) {
	if f.format != "" && f.format != recipeFormat {
		return r, diagnose.Usage("this recipe was written by a newer kubemint").Fix("Upgrade kubemint on this machine.")
	}
	if r.Spec, err = f.keys.Spec(); err != nil {
		return r, err
	}
	if f.outer {
		place.Vars = outerEnv(place.Vars)
	}
	// A saved plan may be applied in another folder. A provider starts in the
	// root module, so there the current folder stands in for one that is gone.
	if _, err := os.Stat(place.Abs(f.root)); err == nil || place.Vars.Get("TF_PLUGIN_MAGIC_COOKIE") == "" {
		place.Dir = place.Abs(f.root)
	}
	r.Env, r.Pin = place, Pin{Server: f.server, CA: f.ca}

	switch wrapped := f.set.Args(); {
	case len(wrapped) > 0 && f.set.ArgsLenAtDash() != 0:
		err = diagnose.Usage("credential takes no arguments of its own").Fix("Put -- before the plugin to wrap.")
	case len(wrapped) > 0 && r.Spec.Has(plugin.CommandKey, plugin.ArgsKey):
		err = diagnose.Usage("both --command or --args and the words after -- name a plugin").Fix("Keep one of them.")
	case len(wrapped) > 0:
		r.Spec[plugin.CommandKey.Name], r.Spec[plugin.ArgsKey.Name] = wrapped[0], spec.JSON(wrapped[1:])
	case f.secrets != "":
		var secrets spec.Spec
		secrets, err = recall(ctx, f.secrets, place.Vars)
		r.Spec = r.Spec.With(secrets)
	case f.format == "":
		// A recipe is whole: a stray KUBEMINT_SPEC must not change it.
		r.Spec, err = Amend(r.Spec, place.Vars)
	}
	return r, err
}

// recall returns a recipe's inline secrets: from KUBEMINT_SPEC if that is the
// spec they came from, else from the store.
func recall(ctx context.Context, id string, env environ.Vars) (spec.Spec, error) {
	if given, err := environmentSpec(env); err == nil && lasting(given).Hash() == id {
		_, secret := Schema.Persistent().Split(given)
		return secret, nil
	}
	s, err := Store(env)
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

func parseRecipe(args []string) (*RecipeFlags, error) {
	set := pflag.NewFlagSet("credential", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	f := BindRecipe(set)
	set.BoolP("verbose", "v", false, "")
	if len(args) == 0 || set.Parse(args[1:]) != nil {
		return nil, diagnose.Usage("a kubemint recipe has a flag that this version does not know").Fix("Upgrade kubemint, or write the recipe again.")
	}
	return f, nil
}

// PinOf returns what the recipe in an earlier result was pinned to.
func PinOf(result map[string]string) (Pin, error) {
	var args []string
	_ = json.Unmarshal([]byte(result["exec_args"]), &args)
	f, err := parseRecipe(args)
	if err != nil {
		return Pin{}, err
	}
	s, err := f.keys.Spec()
	return Pin{Context: s.Get(ContextKey), Server: f.server, CA: f.ca}, err
}

// unwrap opens a recipe in this process, so that it is cached once and needs no
// second kubemint.
func (r Request) unwrap(ctx context.Context, command string, args []string, in source.Input) (source.Identity, bool, error) {
	if len(args) == 0 || args[0] != "credential" {
		return source.Identity{}, false, nil
	}
	named := strings.TrimSuffix(filepath.Base(command), ".exe") == "kubemint"
	if !named && !slices.Contains(args, "--recipe="+recipeFormat) && !isSelf(command) {
		return source.Identity{}, false, nil
	}
	if r.depth >= maxUnwrap {
		return source.Identity{}, true, diagnose.Usage("the kubeconfig's recipe leads back to itself").Fix("Point config_path at the cluster's own kubeconfig.")
	}
	f, err := parseRecipe(args)
	if err != nil {
		return source.Identity{}, true, err
	}
	inner, err := f.Request(ctx, in.Env)
	if err != nil {
		return source.Identity{}, true, err
	}
	inner.Client, inner.Stderr, inner.depth = r.Client, r.Stderr, r.depth+1
	inner.Client.Cluster = nil
	if !inner.Spec.Has(hostKey, textKey, pathKey) && inner.Spec.Get(sourceKey) != incluster.Kind.Name && inner.Pin.Server == "" && in.Cluster.Server != "" {
		inner.Client.Cluster = &in.Cluster
	}
	a, err := OpenIdentity(ctx, inner)
	if err != nil {
		// A cloud's SDK sees an exec block's variables only in a process of its own.
		return source.Identity{}, !errors.Is(err, source.ErrOtherEnv), err
	}
	return a.identity, true, nil
}
