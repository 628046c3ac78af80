package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// UnsavedFile is where an engine leaves a state that it could not store.
const UnsavedFile = "errored.tfstate"

// Files of this name are read after the stack's own, and so win.
const lastPrefix = "zzzz_kubemint"

// A Module is a root module, set up as the runner sets it up.
type Module struct {
	// Dir is its absolute path.
	Dir     string
	Backend Backend
	// Env is what the object adds to the runner's environment.
	Env map[string]string
	// CLIConfig is the path of the runner's .tfrc, if it has one.
	CLIConfig string
	// HasHome says that files were put in the home folder.
	HasHome bool
	// Notes say what could not be reproduced.
	Notes []string

	root *os.Root
}

// Path is the module's folder within the source.
func (s *Stack) Path() string { return inside(s.Spec.Path) }

// SetUp adds the controller's files to source and to a folder that replaces the
// runner's home folder. The caller closes the module.
func (s *Stack) SetUp(ctx context.Context, source, home *os.Root) (m *Module, err error) {
	m = &Module{Dir: filepath.Join(source.Name(), s.Path())}
	m.root, err = source.OpenRoot(s.Path())
	if err != nil {
		return nil, diagnose.Failure("spec.path: the source has no folder %q", s.Spec.Path).
			Fix("--source-dir takes the root of a checkout, not the module's folder.")
	}
	if err := s.fill(ctx, m, source, home); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close lets the module's folder be removed.
func (m *Module) Close() { _ = m.root.Close() }

func (s *Stack) fill(ctx context.Context, m *Module, source, home *os.Root) (err error) {
	// init would offer to copy a local state over the live one.
	for _, name := range []string{".terraform", "terraform.tfstate", "terraform.tfstate.d", UnsavedFile} {
		if err := m.root.RemoveAll(name); err != nil {
			return err
		}
	}
	m.Env, m.Notes, err = s.environment(ctx)
	if err != nil {
		return err
	}
	m.Notes = append(s.unreproducible(), m.Notes...)
	if err := s.writeCLIConfig(ctx, m); err != nil {
		return field("cliConfigSecretRef", err)
	}
	if err := s.writeMappings(ctx, m, home); err != nil {
		return field("fileMappings", err)
	}
	if err := s.writeVars(ctx, m, source); err != nil {
		return err
	}
	return s.writeBackend(ctx, m, source)
}

func (s *Stack) writeCLIConfig(ctx context.Context, m *Module) error {
	from := s.Spec.CliConfigSecretRef
	if from == nil {
		return nil
	}
	ref := resource.Secret.At(cmp.Or(from.Namespace, s.ref.Namespace), from.Name)
	found, err := resource.Get[secret](ctx, s.client, ref)
	for name, data := range found.Data {
		if len(found.Data) == 1 && strings.HasSuffix(name, ".tfrc") {
			m.CLIConfig = filepath.Join(m.Dir, inside(name))
			return writeFile(m.root, inside(name), data)
		}
	}
	return cmp.Or(err, fmt.Errorf("%s must have one key, ending in .tfrc", ref))
}

func (s *Stack) writeMappings(ctx context.Context, m *Module, home *os.Root) error {
	for _, mapping := range s.Spec.FileMappings {
		data, err := s.data(ctx, resource.Secret.Name, mapping.SecretRef.Name, false)
		if err != nil {
			return err
		}
		name, content := inside(mapping.Path), []byte(data[mapping.SecretRef.Key])
		switch {
		case mapping.Location == "workspace":
			err = writeFile(m.root, name, content)
		case mapping.Location != "home":
			err = fmt.Errorf("the location %.40q is neither home nor workspace", mapping.Location)
		case startsShell(name):
			m.Notes = append(m.Notes, fmt.Sprintf("the file %q, which your shell would run", "~/"+name))
		default:
			m.HasHome = true
			err = writeFile(home, name, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func startsShell(name string) bool {
	prefixes := []string{
		".bash", ".profile", ".inputrc", ".zsh", ".zprofile", ".zlog", ".kshrc", ".mkshrc", ".cshrc", ".tcshrc", ".login",
		".config/fish/", ".config/nushell/", ".config/powershell/",
	}
	name = strings.ToLower(filepath.ToSlash(name))
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (s *Stack) writeVars(ctx context.Context, m *Module, source *os.Root) error {
	vars, err := s.Vars(ctx)
	if err != nil {
		return err
	}
	generated, err := m.writeVarsFile("generated", vars)
	if err != nil {
		return err
	}
	// The controller passes these as -var-file. In a file that loads by itself,
	// they also reach import, console and every other command.
	vars, err = s.FileVars(source)
	if err == nil && len(vars) > 0 {
		_, err = m.writeVarsFile(lastPrefix, vars)
	}
	if err != nil {
		return err
	}
	text, err := readFile(source, filepath.Join(s.Path(), templateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		text, err = renderMain(text, generated, m.Env)
	}
	if err != nil {
		return err
	}
	return writeFile(m.root, "main.tf", text)
}

func (m *Module) writeVarsFile(name string, vars Vars) ([]byte, error) {
	data, err := vars.JSON()
	if err != nil {
		return nil, err
	}
	return data, writeFile(m.root, name+".auto.tfvars.json", data)
}
