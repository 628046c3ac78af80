package proc

import "os/exec"

// Tether does nothing: a child inherits no lock here.
func Tether(*exec.Cmd, string) (release func(), err error) { return func() {}, nil }

// Tethered is always false.
func Tethered(string) bool { return false }
