//go:build !linux

package lab

import "os/exec"

func notAsRoot(*exec.Cmd) {}
