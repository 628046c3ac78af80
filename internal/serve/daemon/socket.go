package daemon

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
)

const (
	socketFolder  = "tunnels"
	maxSocketPath = 103 // on macOS
)

// socketName is what the sockets of daemons with this ID start with.
func socketName(id string) string { return text.Digest(protocolVersion, id)[:20] }

func socketPath(dir, name string, port int) string {
	return filepath.Join(dir, fmt.Sprintf("%s-%d.sock", name, port))
}

// socketDir is in the store, unless that cannot be written or is too deep for a socket.
func socketDir(env environ.Environment) (string, error) {
	s, err := store.ForEnv(env)
	if err != nil {
		return "", err
	}
	if len(socketPath(filepath.Join(s.Dir(), socketFolder), socketName(""), 65535)) <= maxSocketPath {
		dir, err := s.Folder(socketFolder)
		if err == nil && writable(dir) {
			return dir, nil
		}
	}
	tmp := "/tmp"
	if runtime.GOOS == "windows" {
		tmp = os.TempDir()
	}
	storeDir := s.Dir()
	if env.Home() == "" && env.Vars.Get(environ.CacheDirVar) == "" {
		storeDir = "" // so that callers in different folders find the same daemons
	}
	dir := filepath.Join(tmp, fmt.Sprintf("kubemint-%d-%.12s", os.Getuid(), text.Digest(storeDir)))
	if err := fsutil.PrivateDir(dir); err != nil {
		return "", diagnose.Failure("no folder for the tunnel's socket: %w", err).
			Fix("Set KUBEMINT_CACHE_DIR to a short path that you can write.")
	}
	return dir, nil
}

func writable(dir string) bool {
	file, err := os.CreateTemp(dir, "probe")
	return err == nil && errors.Join(file.Close(), os.Remove(file.Name())) == nil
}

// sockets returns the paths in dir that start with prefix.
func sockets(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if ours, _ := filepath.Match(prefix+"*.sock", entry.Name()); ours {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
