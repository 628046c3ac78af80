// Package wiring reads a Terraform configuration without evaluating it, and
// finds where its providers are connected in a way that can lose state or fail later.
package wiring

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

const maxCalls = 10_000

// A Module is the root module, or one call of another.
type Module struct {
	*folder
	Parent *Module
	Call   *Block // in Parent
	// children lacks the modules that are not installed.
	children map[string]*Module
	// users returns what findUsers does, which it calls only once.
	users func() users
}

// A folder is what the calls of one module share.
type folder struct {
	// Dir, and the file names in ranges, start at the root module.
	Dir       string
	Files     map[string][]byte
	Blocks    []*Block
	byAddress map[string]*Block
}

type loader struct {
	env       environ.Environment
	openTofu  bool
	installed map[string]string // folders by the calls' dotted names
	folders   map[string]*folder
	calls     int
	errs      []error
}

// Load reads the root module in env.Dir, and the modules that it calls. Beside an error, it returns all that it could read.
func Load(env environ.Environment, openTofu bool) (*Module, error) {
	l := &loader{env: env, openTofu: openTofu, installed: installedModules(env), folders: map[string]*folder{}}
	root := &Module{folder: l.folder(".")}
	l.loadChildren(root, "")
	return root, errors.Join(l.errs...)
}

func installedModules(env environ.Environment) map[string]string {
	var manifest struct{ Modules []struct{ Key, Dir string } }
	dataDir := env.Abs(cmp.Or(env.Vars.Get("TF_DATA_DIR"), ".terraform"))
	// It is missing before the first `init`.
	data, _ := fsutil.Read(filepath.Join(dataDir, "modules", "modules.json"))
	_ = json.Unmarshal(data, &manifest)
	dirs := map[string]string{}
	for _, m := range manifest.Modules {
		dirs[m.Key] = filepath.FromSlash(m.Dir)
	}
	return dirs
}

func (l *loader) loadChildren(m *Module, prefix string) {
	m.children, m.users = map[string]*Module{}, sync.OnceValue(m.findUsers)
	for _, call := range m.Blocks {
		if call.Type != "module" {
			continue
		}
		key := prefix + call.Labels[0]
		dir := l.installed[key]
		if source := filepath.ToSlash(call.Constant("source")); strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
			dir = filepath.Join(m.Dir, source)
		}
		// A local module can be missing too, until a tool such as Atmos or git's submodules has fetched it.
		_, err := os.Stat(l.env.Abs(dir))
		if dir == "" || errors.Is(err, fs.ErrNotExist) || l.calls > maxCalls {
			continue
		}
		l.calls++
		if l.calls > maxCalls || m.isWithin(dir) {
			l.errs = append(l.errs, diagnose.Usage("%s: the module calls itself, or there are more than %d calls", Place(call.Header), maxCalls))
			continue
		}
		child := &Module{folder: l.folder(dir), Parent: m, Call: call}
		m.children[call.Labels[0]] = child
		l.loadChildren(child, key+".")
	}
}

func (m *Module) isWithin(dir string) bool {
	return m != nil && (m.Dir == dir || m.Parent.isWithin(dir))
}

func (l *loader) folder(dir string) *folder {
	if l.folders[dir] != nil {
		return l.folders[dir]
	}
	f := &folder{Dir: dir, Files: map[string][]byte{}, byAddress: map[string]*Block{}}
	l.folders[dir] = f
	entries, err := os.ReadDir(l.env.Abs(dir))
	if err != nil {
		l.errs = append(l.errs, diagnose.Usage("%w", err))
	}
	ordinary, overrides := FileNames(entries, l.openTofu)
	for _, block := range l.parseAll(f, ordinary) {
		f.add(block)
	}
	for _, block := range l.parseAll(f, overrides) {
		f.override(block)
	}
	return f
}

func (f *folder) add(block *Block) {
	f.Blocks = append(f.Blocks, block)
	f.byAddress[block.Address()] = block
}

func (f *folder) override(block *Block) {
	base := f.byAddress[block.Address()]
	if base == nil || block.Type == "terraform" {
		block.Overridden = true
		f.add(block)
		return
	}
	base.Overridden = true
	maps.Copy(base.Attributes, block.Attributes)
	base.Blocks = slices.DeleteFunc(base.Blocks, func(nested *Block) bool { return len(block.Nested(nested.Type)) > 0 })
	base.Blocks = append(base.Blocks, block.Blocks...)
}

func (l *loader) parseAll(f *folder, names []string) (blocks []*Block) {
	for _, name := range names {
		blocks = append(blocks, l.parse(f, filepath.Join(f.Dir, name))...)
	}
	return blocks
}

func (l *loader) parse(f *folder, name string) []*Block {
	text, err := fsutil.Read(l.env.Abs(name))
	if err != nil {
		l.errs = append(l.errs, diagnose.Usage("%w", err))
		return nil
	}
	f.Files[name] = text
	blocks, problems := parseFile(name, text)
	if problems.HasErrors() {
		// The detail may quote a secret.
		l.errs = append(l.errs, diagnose.Usage("%s: %s", Place(*problems[0].Subject), problems[0].Summary).
			Fix("`terraform validate` explains it."))
	}
	return blocks
}

func parseFile(name string, text []byte) (blocks []*Block, problems hcl.Diagnostics) {
	file, problems := Parse(name, text)
	one, two := []string{"name"}, []string{"type", "name"}
	content, _, more := file.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"}, {Type: "locals"},
		{Type: "provider", LabelNames: one}, {Type: "module", LabelNames: one},
		{Type: "variable", LabelNames: one}, {Type: "output", LabelNames: one},
		{Type: "resource", LabelNames: two}, {Type: "data", LabelNames: two}, {Type: "ephemeral", LabelNames: two},
	}})
	syntax := map[hcl.Body]*hclsyntax.Block{}
	if body, native := file.(*hclsyntax.Body); native {
		for _, b := range body.Blocks {
			syntax[b.Body] = b
		}
	}
	for _, b := range content.Blocks {
		block := newBlock(b)
		block.Syntax = syntax[b.Body]
		if b.Type != "locals" {
			blocks = append(blocks, block)
			continue
		}
		for _, a := range block.AllAttributes() {
			blocks = append(blocks, &Block{Type: "local", Labels: []string{a.Name}, Header: a.NameRange, Attributes: hcl.Attributes{"value": a}})
		}
	}
	return blocks, append(problems, more...)
}

// Place spells the start of a range as FILE:LINE.
func Place(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }

// Requirement returns a provider's entry in required_providers, or nil.
func (m *Module) Requirement(name string) hcl.Expression {
	for _, block := range m.Blocks {
		if block.Type != "terraform" {
			continue
		}
		for _, list := range block.Nested("required_providers") {
			if entry := list.Attributes[name]; entry != nil {
				return entry.Expr
			}
		}
		if list := block.Attributes["required_providers"]; list != nil {
			return entriesOf(list.Expr)[name]
		}
	}
	return nil
}

// ProviderType returns the last part of the source of the provider that the module calls name.
func (m *Module) ProviderType(name string) string {
	entry := m.Requirement(name)
	if entry == nil {
		return name
	}
	source := entriesOf(entry)["source"]
	if source == nil {
		return name
	}
	return strings.ToLower(path.Base(Constant(source)))
}
