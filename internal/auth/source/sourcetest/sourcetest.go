// Package sourcetest holds what the tests of the sources share. The product does not import it.
package sourcetest

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
)

// Input returns an input with a folder and a store of its own, and only the given variables. A warning fails the test.
func Input(t *testing.T, s spec.Spec, vars ...string) source.Input {
	t.Helper()
	where, err := store.Open(filepath.Join(t.TempDir(), "store"), store.File)
	if err != nil {
		t.Fatal(err)
	}
	warn := func(err error) { t.Errorf("warning: %v", err) }
	return source.Input{Spec: s, Env: environ.Environment{Dir: t.TempDir(), Vars: vars}, Store: where, Warn: warn}
}

// Write puts a file, which can also be run, into in's folder.
func Write(t *testing.T, in source.Input, name, content string) {
	t.Helper()
	path := in.Env.Abs(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

// Open fails the test unless in opens.
func Open(t *testing.T, kind source.Kind, in source.Input) source.Identity {
	t.Helper()
	id, err := kind.Open(in)
	if err != nil {
		t.Fatal(diagnose.Explain(err))
	}
	return id
}

// Mint opens in and returns a token.
func Mint(t *testing.T, kind source.Kind, in source.Input) (string, error) {
	id, err := kind.Open(in)
	if err != nil {
		return "", err
	}
	c, err := id.Source.Credential(t.Context())
	return c.Token, err
}

// Mints checks that in gives the wanted token.
func Mints(t *testing.T, kind source.Kind, in source.Input, want string) {
	t.Helper()
	token, err := Mint(t, kind, in)
	if token != want || err != nil {
		t.Errorf("got %q, %v; want %q", token, err, want)
	}
}

// Fails checks that in gives an error with this exit code, whose report holds every part.
func Fails(t *testing.T, kind source.Kind, in source.Input, exitCode int, parts ...string) diagnose.Report {
	t.Helper()
	_, err := Mint(t, kind, in)
	return Reports(t, err, exitCode, parts...)
}

// Reports is Fails for an error at hand.
func Reports(t *testing.T, err error, exitCode int, parts ...string) diagnose.Report {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	report := diagnose.Explain(err)
	for _, part := range parts {
		if !strings.Contains(report.String(), part) || report.ExitCode() != exitCode {
			t.Errorf("got exit code %d and %s; want %d and %q", report.ExitCode(), report, exitCode, part)
		}
	}
	return report
}

// Rereads checks that a change to a file gives a new cache key but the same settings, and that another folder gives other settings.
func Rereads(t *testing.T, kind source.Kind, in source.Input, file string) {
	t.Helper()
	Write(t, in, file, "first")
	first := Open(t, kind, in).Key()
	Write(t, in, file, "second")
	second := Open(t, kind, in).Key()
	if first.String() == second.String() || first.Settings() != second.Settings() {
		t.Errorf("a change to %s must change the key, and not its settings", file)
	}
	in.Env.Dir = t.TempDir()
	Write(t, in, file, "second")
	if Open(t, kind, in).Key().Settings() == second.Settings() {
		t.Errorf("the %s of two folders have the same settings", file)
	}
}

// Serve starts an https server, and returns its address and its CA.
func Serve(t *testing.T, handler http.HandlerFunc) (address, ca string) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// ServePlain starts an http server on loopback, and returns its address.
func ServePlain(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// An Object is any JSON object.
type Object = map[string]any

// Respond answers with JSON.
func Respond(w http.ResponseWriter, status int, body Object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
