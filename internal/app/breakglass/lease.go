package breakglass

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const (
	leaseAnnotation = "kubemint.github.io/break-glass"
	leaseFormat     = 1

	heartbeatPeriod = 15 * time.Second
	// A holder that has been silent this long is taken for dead. The margin is
	// for clocks that differ.
	leaseTimeout = 2 * time.Minute
)

// A lease says who has suspended an object. It is kept on the object, and in the
// holder's journal. Only the latter's paths may be acted on.
type lease struct {
	Format  int       `json:"version"`
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Machine string    `json:"machine"`
	PID     int       `json:"pid"`
	Since   time.Time `json:"since"`
	Renewed time.Time `json:"renewed"`
	// Suspend is what spec.suspend was: nil if it was not set.
	Suspend *bool `json:"suspendWas"`
	// Location is nil if the state is not in a Secret.
	Location *tfstate.Location `json:"secret,omitempty"`
	Backup   string            `json:"backup"`
	// Path is the module's folder within the source.
	Path string `json:"path"`
	// Runner is the engine that had written the state, which must be able to read it afterwards.
	Runner tfstate.Engine `json:"runner,omitzero"`
}

func parseLease(text string) (*lease, error) {
	var l lease
	err := json.Unmarshal([]byte(text), &l)
	switch {
	case l.Format > leaseFormat:
		return nil, errors.New("was written by a newer kubemint")
	case err != nil || l.Format != leaseFormat || l.ID == "":
		return nil, errors.New("is damaged")
	}
	return &l, nil
}

func (l lease) encode() string {
	data, _ := json.Marshal(l) // it holds nothing that can fail
	return string(data)
}

func (l lease) String() string {
	return diagnose.Printable(fmt.Sprintf("%.100s (%.100s, process %d) since %s", l.User, l.Machine, l.PID, l.Since.Format(time.RFC3339)))
}

func (l lease) wasSuspended() bool { return l.Suspend != nil && *l.Suspend }

// lockID is that of the state lock while kubemint itself has it. No engine's looks so.
func (l lease) lockID() string { return "kubemint-" + l.ID }

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
