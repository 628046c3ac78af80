package proc

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strings"
	"time"
)

// An ID is one process. Its start time tells it from a later one with its number.
type ID struct {
	PID     int   `json:"pid"`
	Started int64 `json:"started"`
}

type info struct {
	ID
	parent int
	name   string
}

// Self returns this process.
func Self() (ID, bool) { return Find(os.Getpid()) }

// Find returns the process that has this number now.
func Find(pid int) (ID, bool) {
	id, err := identify(pid)
	return id, err == nil
}

// ParentName returns the name of the process that started this one.
func ParentName() string {
	p, _ := lookUp(os.Getppid())
	return cmp.Or(p.name, "unknown")
}

// Alive reports whether the process still runs. One that has ended but was not
// yet waited for does not. A failure to look, as when descriptors run out, says nothing.
func (id ID) Alive() bool {
	now, err := identify(id.PID)
	if err != nil {
		return !errors.Is(err, os.ErrProcessDone)
	}
	return now == id
}

// Ended returns a channel that is closed soon after the process ends.
func (id ID) Ended() <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		for id.Alive() {
			time.Sleep(500 * time.Millisecond)
		}
		close(ended)
	}()
	return ended
}

// Terraform returns the nearest ancestor that runs a plan or an apply.
func Terraform() (ID, bool) { return findTerraform(os.Getppid(), lookUp) }

func findTerraform(pid int, lookUp func(int) (info, error)) (ID, bool) {
	// Version managers add a suffix. Terragrunt counts for its hooks.
	engine := regexp.MustCompile(`(?i)^(terraform|tofu|opentofu|terragrunt)([-_.]?(bin|v?\d).*)?(\.exe)?$`)
	belowIsProvider := false
	for range 64 {
		p, err := lookUp(pid)
		if err != nil {
			break
		}
		// A provider may exit early, so follow whatever started it, by any name.
		// Linux cuts names to 15 bytes, and macOS to 16.
		isProvider := strings.HasPrefix(p.name, "terraform-provi")
		if !isProvider && (belowIsProvider || engine.MatchString(p.name)) {
			return p.ID, true
		}
		pid, belowIsProvider = p.parent, isProvider
	}
	return ID{}, false
}
