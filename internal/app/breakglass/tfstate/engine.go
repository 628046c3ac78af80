package tfstate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// ErrUnreadable marks a state that is whole, but that the controller's runner would fail on.
var ErrUnreadable = errors.New("the runner cannot read the state")

// An Engine is a release of Terraform or OpenTofu. Either field is empty if it is not known.
type Engine struct {
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
}

// Writer returns the engine that wrote a state. What the state itself shows counts for more than its Secret's record.
func Writer(c Copy, state State) Engine {
	e := Engine{Name: c.Engine, Version: state.Version}
	switch {
	case c.Chunked(), e.known() && !e.atLeast("1.6"): // OpenTofu began at 1.6
		e.Name = Terraform
	case state.TofuOnly:
		e.Name = Tofu
	}
	return e
}

func (e Engine) String() string {
	return strings.TrimSpace(fmt.Sprintf("%.20s %.40s", e.Name, e.Version))
}

func (e Engine) known() bool { return semver.IsValid("v" + e.Version) }

func (e Engine) minor() string { return semver.MajorMinor("v" + e.Version) }

func (e Engine) atLeast(version string) bool { return semver.Compare("v"+e.Version, "v"+version) >= 0 }

// NewerThan reports whether e is of a later minor version.
func (e Engine) NewerThan(other Engine) bool {
	return other.known() && semver.Compare(e.minor(), other.minor()) > 0
}

// RefusesSuffix reports whether e's backend rejects this secret_suffix, whose end it would take for a chunk's number.
func (e Engine) RefusesSuffix(suffix string) bool {
	dash := strings.LastIndex(suffix, "-")
	_, err := strconv.Atoi(suffix[dash+1:])
	return e.Name == Terraform && e.atLeast("1.10") && dash >= 0 && err == nil
}

// failsOnCheck reports whether e fails on a state with check results of this kind. Terraform 1.5
// added the kind "check" and 1.6 "var". Only the last patches of 1.3 to 1.5 skip an unknown kind.
func (e Engine) failsOnCheck(kind string) bool {
	mended, affected := map[string]string{"v1.3": "1.3.10", "v1.4": "1.4.7", "v1.5": "1.5.7"}[e.minor()]
	if !affected || e.atLeast(mended) {
		return false
	}
	return kind == "var" || kind == "check" && !e.atLeast("1.5")
}

// Harms reports whether e is known to write states that runner cannot read.
func (e Engine) Harms(runner Engine) bool {
	return e.atLeast("1.5") && runner.failsOnCheck("check") || e.atLeast("1.6") && runner.failsOnCheck("var")
}

// Verify returns the stored state. It fails with ErrDamaged if that is not whole,
// and with ErrUnreadable if runner, the controller's engine, could not use it.
func (loc Location) Verify(ctx context.Context, client *kube.Client, runner Engine) (State, error) {
	c, err := loc.Read(ctx, client)
	if err != nil {
		return State{}, err
	}
	state, err := Open(c.Data)
	if err != nil {
		return State{}, err
	}
	if runner.Name == "" {
		runner.Name = c.Engine
	}
	readsOneSecret := runner.Name == Tofu || runner.known() && !runner.atLeast("1.6")
	switch {
	case readsOneSecret && c.Chunked():
		return state, fmt.Errorf("%w: it is split over several Secrets, and %s reads only the first", ErrUnreadable, runner)
	case slices.ContainsFunc(state.checkKinds, runner.failsOnCheck):
		return state, fmt.Errorf("%w: it has results of validations or checks, which %s does not know", ErrUnreadable, runner)
	case runner.Name == Terraform && state.Encrypted:
		return state, fmt.Errorf("%w: OpenTofu has encrypted it", ErrUnreadable)
	case readsOneSecret:
		return state, nil
	}
	return state, loc.CheckLabels(ctx, client, c)
}
