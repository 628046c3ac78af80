package narrow

import (
	"strings"
	"testing"
)

func FuzzParseSubject(f *testing.F) {
	for _, seed := range []string{"alice", "CN=a b, o=x,O=y", "/CN=a,b/O=c", "CN=a,CN=b", "O=x", "="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		subject, err := parseSubject(text)
		if err != nil || text == "" {
			return
		}
		for _, name := range append(subject.Organization, subject.CommonName) {
			if name == "" || !strings.Contains(text, name) {
				t.Errorf("%q names %q", text, name)
			}
		}
	})
}
