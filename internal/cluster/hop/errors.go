package hop

import (
	"errors"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A Stage is one step of the way through a bastion.
type Stage int

// The stages, in order.
const (
	Key       Stage = iota + 1 // we have a key to offer
	Connect                    // an SSH server answers
	HostCheck                  // it has the expected key
	Login                      // it accepts ours
	Forward                    // it is willing to forward
	Reach                      // it reaches the address
)

// An Error is a failure at one stage.
type Error struct {
	Stage Stage
	err   error
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// FailedAt returns the stage at which err arose, or 0 if it is no hop's.
func FailedAt(err error) Stage {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Stage
	}
	return 0
}

// final is a failure that waiting will not fix.
func final(stage Stage, err error) error { return &Error{stage, kube.Refusal(err)} }
