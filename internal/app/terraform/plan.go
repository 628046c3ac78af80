package terraform

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/go-faster/jx"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

const (
	maxState   = 1 << 30
	readBuffer = 64 << 10
)

var (
	errTooLarge = errors.New("its state is larger than 1 GiB, which is the most that kubemint reads")
	errNoPlan   = errors.New("not a plan")
)

// A PlannedRead is a kubemint data source as it was read at plan.
type PlannedRead struct {
	Address       string
	Query, Result map[string]string
	WorkingDir    string
}

func (r PlannedRead) args() (args []string) {
	_ = json.Unmarshal([]byte(r.Result["exec_args"]), &args)
	return args
}

// Recipe returns the recipe that was planned.
func (r PlannedRead) Recipe() (recipe.Recipe, error) {
	return recipe.Parse(r.args(), access.RecipeSchema)
}

// ReadPlan takes the state out of a plan's archive, which needs neither the
// engine nor its providers. An encrypted plan can be given as JSON instead.
func ReadPlan(path string) ([]PlannedRead, error) {
	var s planScanner
	err := s.file(path)
	switch {
	case err == nil:
		return s.reads, nil
	case errors.Is(err, errTooLarge):
		return nil, diagnose.Usage("--plan: %s: %w", path, err).Fix("Split the root module, or plan and apply in one folder without --plan.")
	case diagnose.Has[*fs.PathError](err):
		return nil, diagnose.Usage("--plan: %w", err).Fix("Give the file that `terraform plan -out` wrote.")
	}
	return nil, diagnose.Usage("--plan: %s is not a saved plan that kubemint can read", path).
		Fix("Give the file that `terraform plan -out` wrote or, if it is encrypted, the output of `tofu show -json` on it.")
}

// A planScanner reads a state as a stream, and keeps only kubemint's data sources. It uses
// jx because encoding/json holds even a value that it skips in memory.
type planScanner struct{ reads []PlannedRead }

func (s *planScanner) file(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errNoPlan
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	archive, err := zip.NewReader(file, info.Size())
	if err == nil {
		return s.archive(archive)
	}
	if info.Size() > maxState {
		return errTooLarge
	}
	return s.shown(file)
}

func (s *planScanner) archive(archive *zip.Reader) error {
	for _, entry := range archive.File {
		if entry.Name != "tfstate" {
			continue
		}
		// The reader fails on an entry that is larger than it says.
		if entry.UncompressedSize64 > maxState {
			return errTooLarge
		}
		state, err := entry.Open()
		if err != nil {
			return err
		}
		defer state.Close()
		return s.module(jx.Decode(state, readBuffer))
	}
	return errNoPlan
}

// shown reads the output of `show -json`.
func (s *planScanner) shown(text io.Reader) error {
	isPlan := false
	err := jx.Decode(text, readBuffer).Obj(func(d *jx.Decoder, key string) error {
		isPlan = isPlan || key == "planned_values"
		if key == "prior_state" {
			return s.module(d)
		}
		return d.Skip()
	})
	if !isPlan {
		return cmp.Or(err, errNoPlan)
	}
	return err
}

// module covers a state file, which has one list of resources, and `show -json`, where modules nest.
func (s *planScanner) module(d *jx.Decoder) error {
	return eachField(d, func(d *jx.Decoder, key string) error {
		switch key {
		case "values", "root_module":
			return s.module(d)
		case "child_modules":
			return eachItem(d, s.module)
		case "resources":
			return eachItem(d, s.resource)
		}
		return d.Skip()
	})
}

func (s *planScanner) resource(d *jx.Decoder) error {
	var module, mode, kind, name, address string
	var reads []PlannedRead
	attributes := func(d *jx.Decoder) error {
		if cmp.Or(mode, "data") != "data" || cmp.Or(kind, "external") != "external" {
			return d.Skip()
		}
		read, err := scanAttributes(d)
		// A data source of ours is recognised by its result, since its program may be a wrapper. That program is never run.
		if recipe.Generated(read.args()) {
			reads = append(reads, read)
		}
		return err
	}
	instance := func(d *jx.Decoder, key string) error {
		if key == "attributes" {
			return attributes(d)
		}
		return d.Skip()
	}
	texts := map[string]*string{"module": &module, "mode": &mode, "type": &kind, "name": &name, "address": &address}
	err := eachField(d, func(d *jx.Decoder, key string) error {
		switch {
		case texts[key] != nil:
			return scanValue(d, texts[key])
		case key == "values":
			return attributes(d)
		case key == "instances":
			return eachItem(d, func(d *jx.Decoder) error { return eachField(d, instance) })
		}
		return d.Skip()
	})
	if mode != "data" || kind != "external" {
		return err
	}
	for _, read := range reads {
		read.Address = cmp.Or(address, strings.TrimPrefix(module+".data.external."+name, "."))
		s.reads = append(s.reads, read)
	}
	return err
}

func scanAttributes(d *jx.Decoder) (read PlannedRead, err error) {
	err = eachField(d, func(d *jx.Decoder, key string) error {
		switch key {
		case "query":
			return scanValue(d, &read.Query)
		case "result":
			return scanValue(d, &read.Result)
		case "working_dir":
			return scanValue(d, &read.WorkingDir)
		}
		return d.Skip()
	})
	return read, err
}

// scanValue passes over a value of another type, which is some other resource's.
func scanValue[T string | map[string]string](d *jx.Decoder, value *T) error {
	raw, err := d.Raw()
	_ = json.Unmarshal(raw, value)
	return err
}

// eachField and eachItem take null as empty.
func eachField(d *jx.Decoder, visit func(d *jx.Decoder, key string) error) error {
	if d.Next() == jx.Null {
		return d.Null()
	}
	return d.Obj(visit)
}

func eachItem(d *jx.Decoder, visit func(*jx.Decoder) error) error {
	if d.Next() == jx.Null {
		return d.Null()
	}
	return d.Arr(visit)
}
