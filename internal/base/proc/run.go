package proc

import (
	"crypto/rand"
	"fmt"
)

// RunName names a run that lasts as long as this process.
func (id ID) RunName() string { return fmt.Sprintf("%d-%d", id.PID, id.Started) }

// NewRun returns a name of its own for a run that ends with the current process at the latest.
func NewRun() string {
	self, _ := Self()
	return self.RunName() + "-" + rand.Text()
}

// Running reports whether the process behind a run's name still lives.
func Running(run string) bool {
	var id ID
	_, err := fmt.Sscanf(run, "%d-%d", &id.PID, &id.Started)
	return err == nil && id.Alive()
}
