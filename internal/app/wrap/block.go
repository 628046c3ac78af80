package wrap

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/text"
)

// markFormat is the version of the mark, which is the variable that Wrap adds to an exec block. The
// mark tells our work from a person's, and holds the spellings that the edit replaced, as a URL query.
const markFormat = "1"

// A block is one user's exec block. A change goes both into the text and into user, so that each checks the other.
type block struct {
	file *file
	name string
	user *api.AuthInfo
	node *yaml.Node // nil if its text is shared, or cannot be edited
}

// errShared is the reason to skip a block that has no node.
var errShared = errors.New("its exec block uses a YAML anchor, alias, tag or multi-line text; write it out plainly first")

func (b block) markIndex() int {
	return slices.IndexFunc(b.user.Exec.Env, func(v api.ExecEnvVar) bool { return v.Name == environ.WrappedVar })
}

// resolve gives a command the meaning that kubectl does: a relative path starts at the kubeconfig's folder.
func (b block) resolve(command string) string {
	if !strings.ContainsRune(command, filepath.Separator) || filepath.IsAbs(command) {
		return command
	}
	return filepath.Join(filepath.Dir(b.file.path), command)
}

// whyUnknown says why kubemint cannot see by itself when the block's plugin switches accounts, or is "" if it can.
func (b block) whyUnknown(env environ.Environment) string {
	exec := b.user.Exec
	for _, variable := range exec.Env {
		env.Vars = append(slices.Clone(env.Vars), variable.Name+"="+variable.Value)
	}
	return cachekey.WhyUnknown(b.resolve(exec.Command), exec.Args, env)
}

// checkWrappable returns the reason to leave the block as it is.
func (b block) checkWrappable(o Options) error {
	exec := b.user.Exec
	setsPath := slices.ContainsFunc(exec.Env, func(v api.ExecEnvVar) bool { return strings.EqualFold(v.Name, "PATH") })
	fault := kubeuser.Validate(b.user)
	switch {
	case b.markIndex() >= 0 && len(o.CacheEnv)+len(o.CacheFiles) > 0:
		return errors.New("it is wrapped already; to change --cache-env or --cache-files, unwrap it first")
	case b.markIndex() >= 0:
		return errors.New("it is wrapped already")
	case recipe.Recognise(exec.Command, exec.Args, o.Env):
		return errors.New("it runs kubemint already")
	case exec.Command == "":
		return errors.New("its exec block has no command")
	case fault != nil:
		return fault
	case len(o.CacheEnv)+len(o.CacheFiles) == 0 && b.whyUnknown(o.Env) != "":
		return fmt.Errorf("%s; name the files that decide the account with --cache-files", b.whyUnknown(o.Env))
	case setsPath && filepath.Base(exec.Command) == exec.Command:
		return errors.New("its env sets PATH, so kubemint might find another program than kubectl does; give the command's full path")
	case b.node == nil:
		return errShared
	}
	return nil
}

// wrap leaves apiVersion, interactiveMode and provideClusterInfo alone: `credential` tells the plugin what the client told it.
func (b block) wrap(o Options) error {
	if err := b.checkWrappable(o); err != nil {
		return err
	}
	d, exec := b.file.document, b.user.Exec
	key, command := field(b.node, "command")
	program := b.resolve(exec.Command)
	words := slices.Concat([]string{"credential"}, o.flags(exec.Env), []string{"--", program})
	var items []string
	for _, word := range words {
		items = append(items, spell(word, key))
	}

	// The plugin may not be told its cluster, so the file and the user's name keep two entries' tokens apart.
	mark := url.Values{"v": {markFormat}, "user": {b.name}, "file": {text.Digest(b.file.path)[:8]}}
	if d.spelling(command) != spell(program, key) {
		mark.Set("command", d.spelling(command))
	}
	for _, name := range []string{"args", "env"} {
		if listForm(b.node, name) != isList {
			mark.Set(name, listForm(b.node, name))
		}
	}
	d.prepend(b.node, key, "args", items...)
	variable := api.ExecEnvVar{Name: environ.WrappedVar, Value: mark.Encode()}
	d.prepend(b.node, key, "env",
		fmt.Sprintf("{%s: %s, %s: %s}", spell("name", key), spell(variable.Name, key), spell("value", key), spell(variable.Value, key)))

	exec.Command, exec.Args, exec.Env = recipe.Command(o.Env), append(words, exec.Args...), slices.Insert(exec.Env, 0, variable)
	d.replace(d.start(command), d.end(command), spell(exec.Command, key))
	return nil
}

func (o Options) flags(own []api.ExecEnvVar) (flags []string) {
	// With --cache-env only the variables that it names count, and the block's own must.
	names := slices.Clone(o.CacheEnv)
	for _, variable := range own {
		if len(o.CacheEnv) > 0 && cachekey.IsPattern(variable.Name) && !slices.Contains(names, variable.Name) {
			names = append(names, variable.Name)
		}
	}
	for _, name := range names {
		flags = append(flags, "--"+cachekey.EnvKey.FlagName()+"="+name)
	}
	for _, path := range o.CacheFiles {
		flags = append(flags, "--"+cachekey.FilesKey.FlagName()+"="+path)
	}
	return flags
}

// errNotWrapped is a reason to skip that is not worth saying.
var errNotWrapped = errors.New("it is not wrapped")

func (b block) unwrap(o Options) error {
	d, exec := b.file.document, b.user.Exec
	marked, dashes := b.markIndex(), slices.Index(exec.Args, "--")
	hasPlugin := dashes > 0 && dashes+1 < len(exec.Args) && exec.Args[0] == "credential"
	if marked < 0 && hasPlugin && recipe.Recognise(exec.Command, exec.Args, o.Env) {
		return errors.New("it was wrapped by hand")
	}
	if marked < 0 {
		return errNotWrapped
	}
	mark, _ := url.ParseQuery(exec.Env[marked].Value)
	switch {
	case mark.Get("v") != markFormat:
		return errors.New("a newer kubemint wrapped it")
	case !hasPlugin:
		return errors.New("its arguments are no longer `credential -- PLUGIN`")
	case slices.ContainsFunc(exec.Args[1:dashes], changesIdentity):
		return errors.New("flags were added before --, and without them it might act as someone else; remove them first")
	case b.node == nil:
		return errShared
	}
	was := func(name string) string {
		if !mark.Has(name) {
			return isList
		}
		return mark.Get(name)
	}
	d.remove(b.node, "args", 0, dashes+2, was("args"))
	d.remove(b.node, "env", marked, marked+1, was("env"))

	key, command := field(b.node, "command")
	program := exec.Args[dashes+1]
	spelling := spell(program, key)
	// The old spelling holds unless someone has changed the plugin since.
	var original string
	if yaml.Unmarshal([]byte(mark.Get("command")), &original) == nil && b.resolve(original) == program {
		program, spelling = original, mark.Get("command")
	}
	d.replace(d.start(command), d.end(command), spelling)
	exec.Command, exec.Args, exec.Env = program, exec.Args[dashes+2:], slices.Delete(exec.Env, marked, marked+1)
	return nil
}

// changesIdentity is true for any argument of `credential` but the flags that only steer the cache.
func changesIdentity(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return !slices.Contains([]string{"--cache-env", "--cache-files", "--min-ttl", "--exec-timeout", "--verbose", "-v"}, name)
}
