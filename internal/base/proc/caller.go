package proc

import (
	"fmt"
	"os"
	"slices"

	"github.com/kubemint/kubemint/internal/base/text"
)

// Caller names the exec block that runs this process with these arguments and variables. client-go
// runs each block once, and again at the expiry or after a 401; but one process may have several.
func Caller(args, vars []string) string {
	parent, ok := Find(os.Getppid())
	if !ok {
		return ""
	}
	return text.Digest(slices.Concat([]string{fmt.Sprint(parent)}, args, vars)...)
}
