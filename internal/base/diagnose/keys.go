package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Wording is how one front end speaks. The zero value calls each key by its own name.
type Wording struct {
	// Key, if set, returns the front end's name for a key, such as a flag.
	Key func(name string) string
	// AtTerminal leaves out the remedies that make sense only in Terraform.
	AtTerminal bool
}

func (w Wording) text(m message) string { return m.render(w.Key).Error() }

// KeyList is an argument of a format, for keys that are known only when the error is made.
type KeyList string

// Key returns the argument for one key.
func Key(name string) KeyList { return Keys([]string{name}, "") }

// Keys returns the argument for several, with a separator between them. A text that cannot be a key stays as it is.
func Keys(names []string, separator string) KeyList {
	marked := slices.Clone(names)
	for i, name := range names {
		if mark := "{" + name + "}"; keyMark().FindString(mark) == mark {
			marked[i] = mark
		}
	}
	return KeyList(strings.Join(marked, separator))
}

// KeysOf returns the keys that err's cause names.
func KeysOf(err error) (names []string) {
	for _, e := range errorsIn(err) {
		_ = e.cause.render(func(name string) string {
			names = append(names, name)
			return name
		})
	}
	return names
}

// A message is a text that has yet to be put into a front end's words. Only its format
// and its KeyLists name keys, so what a user or a server wrote stays as it is.
type message struct {
	format string
	args   []any
}

func newMessage(format string, args ...any) message {
	if false {
		_ = fmt.Errorf(format, args...) // so that go vet checks the callers' formats
	}
	return message{format, args}
}

var keyMark = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{[a-z_]+\}`) })

func (m message) render(name func(string) string) error {
	named := func(text string) string {
		return keyMark().ReplaceAllStringFunc(text, func(mark string) string {
			if name == nil {
				return strings.Trim(mark, "{}")
			}
			return name(strings.Trim(mark, "{}"))
		})
	}
	args := slices.Clone(m.args)
	for i, arg := range args {
		if keys, ok := arg.(KeyList); ok {
			args[i] = named(string(keys))
		}
	}
	return fmt.Errorf(named(m.format), args...)
}
