package terraform

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/kubemint/kubemint/internal/cluster"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/identity"
	"github.com/kubemint/kubemint/internal/recipe"
)

const maxPlan = 1 << 30

// A PlannedRead is a kubemint data source as it was read at plan.
type PlannedRead struct {
	Address    string            `json:"-"`
	Query      map[string]string `json:"query"`
	Result     map[string]string `json:"result"`
	WorkingDir string            `json:"working_dir"`
}

func (r PlannedRead) args() (args []string) {
	_ = json.Unmarshal([]byte(r.Result["exec_args"]), &args)
	return args
}

// Pin returns the context and server that were planned.
func (r PlannedRead) Pin() (recipe.Pin, error) {
	planned, err := recipe.Parse(r.args(), identity.Schema)
	return recipe.Pin{Context: planned.Spec.Get(cluster.ContextKey), Server: planned.Server, CA: planned.CA}, err
}

// planModule covers a state file, where instances lie under each resource, and
// the output of `show -json`, where modules nest.
type planModule struct {
	Resources []struct {
		Module, Mode, Type, Name, Address string

		Values    json.RawMessage
		Instances []struct{ Attributes json.RawMessage }
	}
	Children []planModule `json:"child_modules"`
}

// ReadPlan takes the state out of a plan's archive, which needs neither the
// engine nor its providers. An encrypted plan can be given as JSON instead.
func ReadPlan(path string) ([]PlannedRead, error) {
	root, err := openPlan(path)
	if diagnose.Has[*fs.PathError](err) {
		return nil, diagnose.Usage("--plan: %w", err).Fix("Give the file that `terraform plan -out` wrote.")
	}
	if err != nil {
		return nil, diagnose.Usage("--plan: %s is not a saved plan that kubemint can read", path).
			Fix("Give the file that `terraform plan -out` wrote or, if it is encrypted, the output of `tofu show -json` on it.")
	}
	return root.reads(), nil
}

func openPlan(path string) (root planModule, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return root, errors.New("not a file")
	} else if err == nil && info.Size() > maxPlan {
		return root, &fs.PathError{Op: "read", Path: path, Err: errors.New("larger than 1 GiB")}
	}
	if archive, err := zip.OpenReader(path); err == nil {
		defer archive.Close()
		state, err := archive.Open("tfstate")
		if err != nil {
			return root, errors.New("no state in the archive")
		}
		defer state.Close()
		err = json.NewDecoder(io.LimitReader(state, maxPlan)).Decode(&root)
		return root, err
	}
	file, err := os.Open(path)
	if err != nil {
		return root, err
	}
	defer file.Close()
	var shown struct {
		Planned json.RawMessage `json:"planned_values"`
		Prior   struct {
			Values struct {
				Root planModule `json:"root_module"`
			}
		} `json:"prior_state"`
	}
	if err := json.NewDecoder(file).Decode(&shown); err != nil || shown.Planned == nil {
		return root, errors.New("not the JSON form of a plan")
	}
	return shown.Prior.Values.Root, nil
}

func (m planModule) reads() []PlannedRead {
	var reads []PlannedRead
	for _, resource := range m.Resources {
		if resource.Mode != "data" || resource.Type != "external" {
			continue
		}
		address, objects := resource.Address, []json.RawMessage{resource.Values}
		if address == "" {
			address = strings.TrimPrefix(resource.Module+".data.external."+resource.Name, ".")
		}
		for _, instance := range resource.Instances {
			objects = append(objects, instance.Attributes)
		}
		for _, object := range objects {
			// Known by its result, since the program may be a wrapper. It is never run.
			read := PlannedRead{Address: address}
			if json.Unmarshal(object, &read) == nil && recipe.Generated(read.args()) {
				reads = append(reads, read)
			}
		}
	}
	for _, child := range m.Children {
		reads = append(reads, child.reads()...)
	}
	return reads
}
