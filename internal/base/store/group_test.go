//go:build unix

package store

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAStoreThatTheGroupCouldWriteIsTightenedAndNotBelieved(t *testing.T) {
	s, e := open(t, File), secret("alice")
	for range 2 { // a pod's fsGroup does this at each start
		check(t, s.Put(t.Context(), e, []byte("content")))
		check(t, exec.Command("chmod", "-R", "g+rwX", s.dir).Run())
		// A private group is no other user, so the entry goes to everyone.
		check(t, os.Chmod(s.file(e), 0o666))
		if content, err := s.Get(t.Context(), e.Kind, e.ID); err == nil || !strings.Contains(err.Error(), "could have written") {
			t.Errorf("got %q, %v", content, err)
		}
	}
	check(t, s.Put(t.Context(), e, []byte("new")))
	if content, err := s.Get(t.Context(), e.Kind, e.ID); string(content) != "new" {
		t.Errorf("got %q, %v", content, err)
	}
}
