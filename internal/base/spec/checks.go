package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// AtLeast is a Check for a Duration key.
func AtLeast(least time.Duration) func(string) error {
	return func(v string) error {
		if d, _ := time.ParseDuration(v); d < least {
			return errors.New("must be at least " + least.String())
		}
		return nil
	}
}

// Matches is a Check for a Text key. The description completes "must be".
func Matches(pattern, description string) func(string) error {
	return func(v string) error {
		// Compiled on use: most calls set few keys, and every call pays for start-up.
		if !regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(v) {
			return errors.New("must be " + description)
		}
		return nil
	}
}

// Short adds a limit on length to a Check. As a count in a pattern, it would be slow to compile.
func Short(limit int, check func(string) error) func(string) error {
	return func(v string) error {
		if len(v) > limit {
			return fmt.Errorf("must be at most %d characters", limit)
		}
		return check(v)
	}
}

// OneOf is a Check for a Text key that takes a few fixed values.
func OneOf(values ...string) func(string) error {
	return func(v string) error {
		if !slices.Contains(values, v) {
			return errors.New("must be one of " + strings.Join(values, ", "))
		}
		return nil
	}
}

// NoPrivateKey is a Check for a PEM key that is not secret.
func NoPrivateKey(v string) error {
	if strings.Contains(v, "PRIVATE KEY") {
		return errors.New("holds a private key, and must hold certificates only")
	}
	return nil
}

// CheckVariable vets the name of an environment variable.
var CheckVariable = Matches(`[A-Za-z_]\w*`, "the name of an environment variable, not its value")
