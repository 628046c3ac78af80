package text

import (
	"encoding/pem"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func FuzzDecode(f *testing.F) {
	f.Add("token: é😀\r\n")
	f.Add("\xff\xfea")
	f.Fuzz(func(t *testing.T, s string) {
		if Decode([]byte(s)); !utf8.ValidString(s) || strings.HasPrefix(s, "\ufeff") {
			return
		}
		data := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(s)) {
			data = append(data, byte(unit), byte(unit>>8))
		}
		if got := Decode(data); got != s {
			t.Errorf("got %q", got)
		}
	})
}

func FuzzPEM(f *testing.F) {
	f.Add([]byte("content"), " ")
	f.Add([]byte("-----BEGIN X-----?-----END"), `\n`)
	f.Fuzz(func(t *testing.T, content []byte, gap string) {
		if once := PEM(string(content)); PEM(once) != once {
			t.Errorf("%q changes twice", content)
		}
		if len(content) == 0 || gap == "" || gap != `\n` && strings.TrimSpace(gap) != "" {
			return
		}
		damaged := strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: content})), "\n", gap)
		if block, _ := pem.Decode([]byte(PEM(damaged))); block == nil || string(block.Bytes) != string(content) {
			t.Errorf("%q gives %v", damaged, block)
		}
	})
}

func FuzzDedent(f *testing.F) {
	f.Add("  a:\n    b\n\n  c\n ")
	f.Fuzz(func(t *testing.T, s string) {
		if got := Dedent(s); strings.Join(strings.Fields(got), " ") != strings.Join(strings.Fields(s), " ") && utf8.ValidString(s) {
			t.Errorf("more than space went: %q", got)
		}
	})
}
