package proc

import (
	"strings"
	"testing"
)

// A process chooses its own name.
func FuzzParseStat(f *testing.F) {
	f.Add("a) Z 1 (b")
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = parseStat(7, name)
		if p, err := parseStat(7, "7 ("+name+") S 3"+strings.Repeat(" 0", 17)+" 99 0"); err != nil || p != (info{ID{7, 99}, 3, name}) {
			t.Errorf("got %v, %v", p, err)
		}
	})
}
