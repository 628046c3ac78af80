package issuer

import (
	"net/http"
	"strings"
	"testing"
)

// Wherever an answer repeats a secret that was sent, the error does not.
func FuzzRefusal(f *testing.F) {
	for _, seed := range []string{
		`{"error": "%", "error_description": "a\n%"}`, `{"error": {"message": "%"}}`, `{"errors": ["%", 1]}`, "<html>%",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		const secret = "MARKED-SECRET"
		refusal := NewStatusError("https://a", &http.Response{StatusCode: http.StatusBadRequest}, []byte(strings.ReplaceAll(body, "%", secret)))
		text := Explain("a", refusal, "", []string{secret}).Error()
		if strings.Contains(text, secret) || strings.Contains(text, "\n") || len(text) > 2500 {
			t.Error(text)
		}
	})
}
