// Package tfstate reads, compares, locks, backs up and restores a state that
// Terraform's kubernetes backend keeps in Secrets.
package tfstate

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxSize is the most that a state may hold once it is decompressed.
const maxSize = 512 << 20

// The engines, by the names of their programs.
const (
	Terraform = "terraform"
	Tofu      = "tofu"
)

// ErrDamaged marks data that is not a whole state.
var ErrDamaged = errors.New("the state is damaged")

// A State is what tells one state from another. It holds no attribute.
type State struct {
	Lineage string
	Serial  uint64
	// Version is that of the engine that last wrote it.
	Version string
	// Encrypted says that OpenTofu has hidden the resources.
	Encrypted bool
	// TofuOnly says that only OpenTofu can have written it.
	TofuOnly bool

	instances  map[string]fingerprint // by address
	checkKinds []string               // of the objects in check_results
}

type fingerprint [sha256.Size]byte

// Len is the number of resource instances.
func (s State) Len() int { return len(s.instances) }

type stateFile struct {
	Lineage   string
	Serial    uint64
	Version   string `json:"terraform_version"`
	Encrypted string `json:"encrypted_data"`
	Checks    []struct {
		Kind string `json:"object_kind"`
	} `json:"check_results"`
	Resources []struct {
		Module, Mode, Type, Name, Provider string
		Instances                          []struct {
			Key             json.RawMessage `json:"index_key"`
			Status, Deposed string
			Attributes      json.RawMessage
		}
	}
}

// Parse reads a state file. Its errors quote nothing from it.
func Parse(text []byte) (State, error) {
	var file stateFile
	if json.Unmarshal(text, &file) != nil || file.Lineage == "" {
		return State{}, fmt.Errorf("%w: it is not a state file", ErrDamaged)
	}
	s := State{Lineage: file.Lineage, Serial: file.Serial, Version: file.Version, instances: map[string]fingerprint{}}
	if file.Encrypted != "" {
		s.Encrypted, s.TofuOnly = true, true
	}
	for _, check := range file.Checks {
		s.checkKinds = append(s.checkKinds, check.Kind)
	}
	for _, r := range file.Resources {
		s.TofuOnly = s.TofuOnly || strings.Contains(r.Provider, `"registry.opentofu.org/`)
		name := r.Type + "." + r.Name
		if r.Mode == "data" {
			name = "data." + name
		}
		if r.Module != "" {
			name = r.Module + "." + name
		}
		for _, instance := range r.Instances {
			address := name
			if len(instance.Key) > 0 {
				address += "[" + index(instance.Key) + "]"
			}
			if instance.Deposed != "" {
				address += " (deposed " + instance.Deposed + ")"
			}
			// The engines indent differently.
			content := bytes.NewBufferString(r.Type + " " + r.Provider + " " + instance.Status + " ")
			_ = json.Compact(content, instance.Attributes)
			s.instances[address] = sha256.Sum256(content.Bytes())
		}
	}
	return s, nil
}

// index undoes JSON's escapes for <, > and &, which no address has.
func index(key json.RawMessage) string {
	var text string
	if json.Unmarshal(key, &text) != nil {
		return string(key)
	}
	return fmt.Sprintf("%q", text)
}

// Compress returns a state file as the backend stores it.
func Compress(text []byte) []byte {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	_, _ = w.Write(text) // a Buffer takes everything
	_ = w.Close()
	return data.Bytes()
}

// Decompress undoes Compress. It measures first, so that a state that is too large costs no memory.
func Decompress(data []byte) ([]byte, error) {
	size, err := decompressTo(io.Discard, data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if size > maxSize {
		return nil, fmt.Errorf("the state is larger than %d MiB", maxSize>>20)
	}
	text := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = decompressTo(text, data)
	return text.Bytes(), err
}

func decompressTo(w io.Writer, data []byte) (int64, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return 0, errors.New("it is not gzip data")
	}
	r.Multistream(false)
	return io.Copy(w, io.LimitReader(r, maxSize+1))
}

// Open is Decompress, then Parse.
func Open(data []byte) (State, error) {
	text, err := Decompress(data)
	if err != nil {
		return State{}, err
	}
	return Parse(text)
}
