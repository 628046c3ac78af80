package source

import (
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/kubemint/kubemint/internal/cachekey"
	"github.com/kubemint/kubemint/internal/environ"
)

// ErrOtherEnv says that a source cannot run in this process: its SDK reads the
// process's own variables, and those differ from the ones it was given.
var ErrOtherEnv = errors.New("the cloud's variables differ from this process's")

// InProcess returns ErrOtherEnv unless the cloud's SDK, run here, would see env's variables.
func InProcess(cloud cachekey.Cloud, env environ.Environment) error {
	if !slices.Equal(cloud.Variables(env.Vars), cloud.Variables(os.Environ())) {
		return ErrOtherEnv
	}
	return nil
}

var inDir sync.Mutex

// Enter makes env's folder the current one until leave is called.
func Enter(env environ.Environment) (leave func()) {
	inDir.Lock()
	before, err := os.Getwd()
	moved := before != env.Dir && os.Chdir(env.Dir) == nil
	return func() {
		if moved && err == nil {
			_ = os.Chdir(before)
		}
		inDir.Unlock()
	}
}
