package wrap

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/kubeconfig"
)

// A file is a kubeconfig both as text and as kubectl reads it.
type file struct {
	path     string // as it was named, since a link's relative paths start beside the link
	bom      string
	document *document
	config   *api.Config
}

func readFile(path string, data []byte) (*file, error) {
	content := text.Decode(data)
	// First, since its errors quote nothing from the file.
	if _, _, err := kubeconfig.Contexts(content); err != nil {
		return nil, diagnose.Usage("%w", err).Fix("Mend it, or name other files with --kubeconfig.")
	}
	bom, isUTF8 := strings.CutSuffix(string(data), content)
	if !isUTF8 {
		return nil, diagnose.Usage("it is not UTF-8").Fix("Save it as UTF-8, and try again.")
	}
	config, loadErr := clientcmd.Load([]byte(content))
	document, parseErr := parse(content)
	if loadErr != nil || parseErr != nil {
		return nil, diagnose.Usage("its YAML is broken").Fix("`kubectl config view` says where.")
	}
	return &file{path: path, bom: bom, document: document, config: config}, nil
}

// blocks returns the users that have an exec block, by name.
func (f *file) blocks() (blocks []block) {
	nodes := map[string]*yaml.Node{}
	_, users := field(f.document.root, "users")
	if users != nil {
		for _, entry := range users.Content {
			_, name := field(entry, "name")
			_, user := field(entry, "user")
			_, exec := field(user, "exec")
			if name != nil && editable(exec) && standAlone(users, entry, user) {
				nodes[name.Value] = exec
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.config.AuthInfos)) {
		user := f.config.AuthInfos[name]
		if user.Exec != nil {
			blocks = append(blocks, block{file: f, name: name, user: user, node: nodes[name]})
		}
	}
	return blocks
}

func editable(exec *yaml.Node) bool {
	merge, _ := field(exec, "<<")
	key, command := field(exec, "command")
	_, args := field(exec, "args")
	_, env := field(exec, "env")
	return merge == nil && command != nil && standAlone(exec, key, command, args, env)
}

// standAlone reports whether each node that exists is written out in its place, for that place alone.
func standAlone(nodes ...*yaml.Node) bool {
	return !slices.ContainsFunc(nodes, func(node *yaml.Node) bool {
		return node != nil && (node.Anchor != "" || node.Alias != nil || node.Style&(yaml.TaggedStyle|yaml.LiteralStyle|yaml.FoldedStyle) != 0)
	})
}

// content returns the edited file, once kubectl's own loader has read from it what was meant and nothing else.
func (f *file) content() ([]byte, error) {
	_, after := f.document.render(func(kept string) string { return kept })
	got, err := clientcmd.Load([]byte(after))
	if err != nil || !reflect.DeepEqual(withoutEmptyLists(got), withoutEmptyLists(f.config)) {
		return nil, diagnose.Failure("its layout is one that kubemint cannot edit safely").
			Fix("Have kubectl write it anew, as `kubectl config use-context` does, and try again.")
	}
	return []byte(f.bom + after), nil
}

func withoutEmptyLists(config *api.Config) *api.Config {
	for _, user := range config.AuthInfos {
		if user.Exec != nil {
			user.Exec.Args = append([]string(nil), user.Exec.Args...)
			user.Exec.Env = append([]api.ExecEnvVar(nil), user.Exec.Env...)
		}
	}
	return config
}

// diff shows only the edits. The rest of a changed line is left out too: in JSON that may be the whole file.
func (f *file) diff() (string, error) {
	pieces := regexp.MustCompile(`[^\r\n]+`)
	harmless := regexp.MustCompile(`(?:[\s\[\]{},]|^\s*- |"?\b(?:command|args|env)"?:)*$`)
	before, after := f.document.render(func(kept string) string {
		return pieces.ReplaceAllStringFunc(strings.ReplaceAll(kept, "\r\n", "\n"), func(piece string) string {
			end := harmless.FindString(piece)
			if end == piece {
				return piece
			}
			return piece[:len(piece)-len(strings.TrimLeft(piece, " \t"))] + "…" + end
		})
	})
	before, after = strings.ReplaceAll(before, "\r\n", "\n"), strings.ReplaceAll(after, "\r\n", "\n")
	return udiff.ToUnified(f.path, f.path, before, udiff.Lines(before, after), 0)
}
