// Package cachekey collects all that can change whose credential a source mints.
//
// Doubt works in one direction here: it may add an input or turn the cache off,
// and never removes an input.
package cachekey

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
)

// Off is the text of a key that could not see one of its inputs.
const Off = "kubemint: do not cache"

// A Key is a digest of inputs. Its methods return a new Key, and none can take an input out.
type Key struct {
	settings string // what stays as it is while a process lives
	contents string // what each renewal reads again
	off      string // why an input could not be seen
	opaque   string // why kubemint cannot see what chooses the account
}

// New returns the key of some settings.
func New(settings ...string) Key { return Key{settings: text.Digest(settings...)} }

// Contents returns the key of something that each renewal reads again, such as a file's text.
func Contents(contents ...string) Key { return Key{contents: text.Digest(contents...)} }

// With adds the inputs of others.
func (k Key) With(others ...Key) Key {
	for _, other := range others {
		if other.settings != "" {
			k.settings = text.Digest(k.settings, other.settings)
		}
		if other.contents != "" {
			k.contents = text.Digest(k.contents, other.contents)
		}
		k.off, k.opaque = cmp.Or(k.off, other.off), cmp.Or(k.opaque, other.opaque)
	}
	return k
}

// String is the same for two keys only if all their inputs are. It is Off if one could not be seen.
func (k Key) String() string {
	if k.off != "" {
		return Off
	}
	return text.Digest(k.settings, k.contents)
}

// WhyOff says which input could not be seen, or is "" if all could.
func (k Key) WhyOff() string { return k.off }

// WhyOpaque says why the account can change while k stays the same, or is "" if it cannot.
func (k Key) WhyOpaque() string { return k.opaque }

// Entry is the key that a credential is cached under. An opaque key holds for one run only,
// which run names. If that returns "", there is no run to share the credential with.
func (k Key) Entry(run func() string) string {
	if k.opaque == "" || k.off != "" {
		return k.String()
	}
	name := run()
	if name == "" {
		return Off
	}
	return k.String() + runMark + name
}

const runMark = " for the run "

// RunOf returns the run that an Entry holds for, or "" if it holds for all.
func RunOf(entry string) string {
	_, run, _ := strings.Cut(entry, runMark)
	return run
}

// Settings is String without the contents. Two processes with the same settings
// get the same account at their next renewal, since they read the same places.
func (k Key) Settings() string {
	if k.off != "" {
		return rand.Text()
	}
	return k.settings
}

// Cluster tells clusters apart. Kubeconfig paths rest on this encoding: it must not change.
func Cluster(c credential.Cluster) string {
	insecure := ""
	if c.Insecure {
		insecure = "insecure"
	}
	return spec.JSON([]string{c.Server, c.TLSServerName, string(c.CA), c.ProxyURL, insecure, string(c.Config)})
}

// File returns the key of the file at an absolute path, and its text. If something is there that
// cannot be read, or not twice, the key is off and that input is left untouched.
func File(path string) (Key, string) {
	info, err := os.Stat(path)
	switch {
	case absent(err), path == os.DevNull:
		return Key{}, ""
	case err != nil:
		return unreadable(err), ""
	case fsutil.IsStream(path):
		return stream(path), ""
	case info.IsDir():
		return Contents(path), ""
	}
	data, err := fsutil.Read(path)
	if err != nil {
		return Key{off: err.Error()}, ""
	}
	return Contents(path, string(data)), string(data)
}

// Folder returns the key of the files directly inside dir, and their texts.
func Folder(dir string) (key Key, texts []string) {
	entries, err := os.ReadDir(dir)
	key = unreadable(err)
	for _, entry := range entries {
		file, text := File(filepath.Join(dir, entry.Name()))
		key, texts = key.With(file), append(texts, text)
	}
	return key, texts
}

// MaxTree is the most files and folders that Tree reads. It also ends a loop of links.
const MaxTree = 1000

// Tree returns the key of a file, or of a folder with all that is below it.
func Tree(root string) (key Key) {
	paths := []string{root}
	for i := 0; i < len(paths) && key.off == ""; i++ {
		file, _ := File(paths[i])
		entries, err := os.ReadDir(paths[i])
		for _, entry := range entries {
			paths = append(paths, filepath.Join(paths[i], entry.Name()))
		}
		key = key.With(file, unreadable(err))
		if len(paths) > MaxTree {
			key.off = fmt.Sprintf("%s holds over %d files", root, MaxTree)
		}
	}
	return key
}

// Machine is for an account that a metadata service may choose: machines can share a home folder.
func Machine() Key {
	name, _ := os.Hostname()
	return Contents("machine", name)
}

// stream returns a key that is off if path leads to a pipe, and empty if not.
func stream(path string) Key {
	if !fsutil.IsStream(path) {
		return Key{}
	}
	return Key{off: path + " is a pipe or a device, which cannot be read twice"}
}

// unreadable returns a key that is off if err is about something that may be there.
// The path is left out: any argument is tried as one, and may be a secret.
func unreadable(err error) Key {
	if err == nil || absent(err) {
		return Key{}
	}
	return Key{off: fmt.Sprint("a file that may decide the account cannot be read: ", errors.Unwrap(err))}
}

// absent covers the text that cannot be a path at all, since any argument is tried as one.
func absent(err error) bool {
	const invalidNameOnWindows = syscall.Errno(123)
	for _, cause := range []error{fs.ErrNotExist, syscall.ENOTDIR, syscall.ENAMETOOLONG, syscall.EINVAL, invalidNameOnWindows} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}
