package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// A Running is a daemon that answered.
type Running struct {
	Status

	socket string
}

// List returns this user's daemons, by local port. If one does not answer, it
// returns the others together with an error.
func List(ctx context.Context, env environ.Environment) ([]Running, error) {
	dir, err := socketDir(env)
	if err != nil {
		return nil, err
	}
	running := []Running{}
	var errs []error
	for _, socket := range sockets(dir, "") {
		r, err := call(ctx, socket, request{Op: opStatus})
		switch {
		case errors.Is(err, errGone):
			removeStale(socket)
		case err != nil:
			errs = append(errs, err)
		case !r.Declined:
			running = append(running, Running{Status: r.Status, socket: socket})
		}
	}
	slices.SortFunc(running, func(a, b Running) int { return cmp.Compare(a.LocalPort, b.LocalPort) })
	return running, errors.Join(errs...)
}

// removeStale removes a killed daemon's socket. A new one may be between binding and listening.
func removeStale(socket string) {
	info, err := os.Stat(socket)
	if err == nil && time.Since(info.ModTime()) > time.Minute {
		_ = os.Remove(socket)
	}
}

// Stop asks the daemon to end, and returns once its port is free.
func (r Running) Stop(ctx context.Context) error {
	_, err := call(ctx, r.socket, request{Op: opStop})
	if errors.Is(err, errGone) {
		return nil
	}
	return err
}
