package cli

import (
	"os"
	"sync"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// environment returns this process's folder and variables, as they were at the first call.
var environment = sync.OnceValues(func() (environ.Environment, error) {
	env, err := environ.FromOS()
	if err != nil {
		return env, err
	}
	// It may hold secrets, and the clouds' SDKs pass our variables on to the programs that they start.
	_ = os.Unsetenv(environ.SpecVar)
	env.Executable, err = os.Executable()
	return env, err
})
