package tunnel

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/environ"
)

// A Running is a tunnel that answered.
type Running struct {
	Status

	socket string
}

// List returns this user's tunnels, by local port. It also returns those that
// it found when the error says that another does not answer.
func List(ctx context.Context, env environ.Environment) ([]Running, error) {
	dir, err := socketDir(env)
	if err != nil {
		return nil, err
	}
	running := []Running{}
	var errs []error
	for _, socket := range sockets(dir, "") {
		switch r, err := call(ctx, socket, request{Op: opStatus}); {
		case errors.Is(err, errGone):
			// A killed tunnel's. A new one may be between binding and listening.
			if info, err := os.Stat(socket); err == nil && time.Since(info.ModTime()) > time.Minute {
				_ = os.Remove(socket)
			}
		case err != nil:
			errs = append(errs, err)
		case !r.Declined:
			running = append(running, Running{Status: r.Status, socket: socket})
		}
	}
	slices.SortFunc(running, func(a, b Running) int { return cmp.Compare(a.LocalPort, b.LocalPort) })
	return running, errors.Join(errs...)
}

// Stop asks the tunnel to end, and returns once its port is free.
func (r Running) Stop(ctx context.Context) error {
	if _, err := call(ctx, r.socket, request{Op: opStop}); !errors.Is(err, errGone) {
		return err
	}
	return nil
}
