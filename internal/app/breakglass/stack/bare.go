package stack

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// noPlans makes every plan fail. With no resources configured, it would destroy them all.
const noPlans = `
variable "only_state_commands_work_here" {
  validation {
    condition     = var.only_state_commands_work_here != var.only_state_commands_work_here
    error_message = "This folder has only the backend, so a plan would destroy everything."
  }
}
`

// WriteBare makes dir a module with this backend and nothing else, which an
// engine can load whatever is wrong with the stack's own.
func (b Backend) WriteBare(dir string) error {
	if b.block == nil {
		return errors.New("the backend is part of the module")
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "backend.tf"), slices.Concat(b.block, []byte(noPlans)), 0o600)
}
