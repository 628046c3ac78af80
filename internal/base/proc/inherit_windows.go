package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Inherit fails, since a child takes no extra files here.
func Inherit(*exec.Cmd, syscall.Conn) (*os.File, error) { return nil, errors.ErrUnsupported }
