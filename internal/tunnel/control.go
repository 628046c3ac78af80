package tunnel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/proc"
	"github.com/kubemint/kubemint/internal/store"
)

// Each tunnel answers on a Unix socket in a private folder: one JSON request,
// one JSON reply. It is stopped that way too, so no process is ever signalled.
const (
	protocolVersion = "1"
	controlTimeout  = 10 * time.Second
	maxSocketPath   = 103 // on macOS
)

// The operations. Later versions must keep status and stop as they are.
const (
	opStatus = "status"
	opStop   = "stop"
	opJoin   = "join"
	opCheck  = "check"
	opLeave  = "leave"
)

type request struct {
	Op    string        `json:"op"`
	Claim claim         `json:"claim,omitzero"`
	Wait  time.Duration `json:"wait,omitempty"`
}

// A claim is one asker's reason for a tunnel to live.
type claim struct {
	ID string `json:"id"`
	// Owner is the process that it lasts for. Without one it lasts until the
	// tunnel has been unused for Idle.
	Owner          proc.ID       `json:"owner,omitzero"`
	Idle           time.Duration `json:"idle"`
	ConnectionWait time.Duration `json:"connection_wait"`
	Port           int           `json:"port"`
	Exact          bool          `json:"exact"`
}

type reply struct {
	Status Status `json:"status"`
	// Declined means that the tunnel has ended, or is on another port than the claim needs.
	Declined bool             `json:"declined,omitempty"`
	Problem  *diagnose.Report `json:"problem,omitempty"`
}

// A Status describes a running tunnel.
type Status struct {
	Address     string `json:"address"`
	LocalPort   int    `json:"local_port"`
	Target      string `json:"target"`
	Port        string `json:"port"`
	Namespace   string `json:"namespace"`
	Host        string `json:"host"`
	PID         int    `json:"pid"`
	Owners      []int  `json:"owners"`
	Connections int    `json:"connections"`
	LastError   string `json:"last_error"`
}

// errGone means that nothing listens on a socket.
var errGone = errors.New("the tunnel has ended")

func call(ctx context.Context, socket string, req request) (r reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout+req.Wait)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if err = json.NewEncoder(conn).Encode(req); err == nil {
			err = json.NewDecoder(conn).Decode(&r)
		}
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return r, diagnose.Failure("the tunnel behind %s does not answer", socket).Fix("Its `kubemint tunnel serve` process may be suspended: resume or kill it.")
	case err != nil:
		return r, errGone
	case r.Problem != nil:
		return r, r.Problem.Err()
	}
	return r, nil
}

func socketPath(dir, id string, port int) string {
	return filepath.Join(dir, fmt.Sprintf("%s-%d.sock", id, port))
}

// socketDir is in the store, unless that is unusable or too deep for a socket.
func socketDir(env environ.Environment) (string, error) {
	s, err := store.ForEnv(env)
	if err != nil {
		return "", err
	}
	if len(socketPath(filepath.Join(s.Dir(), "tunnels"), digest.Of()[:idLength], 65535)) <= maxSocketPath {
		if dir, err := s.Folder("tunnels"); err == nil {
			return dir, nil
		}
	}
	tmp := "/tmp"
	if runtime.GOOS == "windows" {
		tmp = os.TempDir()
	}
	dir := filepath.Join(tmp, fmt.Sprintf("kubemint-%d-%.12s", os.Getuid(), digest.Of(s.Dir())))
	if err := fsutil.PrivateDir(dir); err != nil {
		return "", diagnose.Failure("no folder for the tunnel's socket: %w", err).Fix("Set KUBEMINT_CACHE_DIR to a short path that you can write.")
	}
	return dir, nil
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
