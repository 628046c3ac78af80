package breakglass

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
)

const (
	holdAnnotation = "kubemint.github.io/break-glass"
	holdFormat     = 1

	heartbeat = 15 * time.Second
	// A holder that has been silent this long is taken for dead. The margin is
	// for clocks that differ.
	silence = 2 * time.Minute
)

// A hold says who has suspended an object. It is kept on the object, and in the
// holder's journal. Only the latter's paths may be acted on.
type hold struct {
	Format  int       `json:"version"`
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Machine string    `json:"machine"`
	PID     int       `json:"pid"`
	Since   time.Time `json:"since"`
	Renewed time.Time `json:"renewed"`
	// Suspend is what spec.suspend was: nil if it was not set.
	Suspend *bool `json:"suspendWas"`
	// Place is nil if the state is not in a Secret.
	Place  *tfstate.Place `json:"secret,omitempty"`
	Backup string         `json:"backup"`
	// Path is the module's folder within the source.
	Path string `json:"path"`
}

func parseHold(text string) (*hold, error) {
	var h hold
	err := json.Unmarshal([]byte(text), &h)
	switch {
	case h.Format > holdFormat:
		return nil, errors.New("was written by a newer kubemint")
	case err != nil || h.Format != holdFormat || h.ID == "":
		return nil, errors.New("is damaged")
	}
	return &h, nil
}

func (h hold) encode() string {
	data, _ := json.Marshal(h) // it holds nothing that can fail
	return string(data)
}

func (h hold) String() string {
	return diagnose.Printable(fmt.Sprintf("%.100s (%.100s, process %d) since %s", h.User, h.Machine, h.PID, h.Since.Format(time.RFC3339)))
}

func (h hold) wasSuspended() bool { return h.Suspend != nil && *h.Suspend }

// lockID is that of the state lock while kubemint itself has it. No engine's looks so.
func (h hold) lockID() string { return "kubemint-" + h.ID }

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
