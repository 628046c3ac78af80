package tfexternal_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kubemint/kubemint/tfexternal"
)

func echo(_ context.Context, query map[string]string) (map[string]string, error) { return query, nil }

func TestServeTakesAllThatJSONEncodeWrites(t *testing.T) {
	var out strings.Builder
	in := "\ufeff" + `{"s": "x", "e": "", "n": 5432, "b": true, "z": null, "l": ["a"], "o": {"k":"v"}}` + "\r\n"
	err := tfexternal.Serve(t.Context(), strings.NewReader(in), &out, echo)
	const want = `{"b":"true","e":"","l":"[\"a\"]","n":"5432","o":"{\"k\":\"v\"}","s":"x"}` + "\n"
	if err != nil || out.String() != want {
		t.Errorf("got %s, %v", out.String(), err)
	}
}

func TestServeRefusesOtherInput(t *testing.T) {
	for _, in := range []string{"", "null", `["SECRET"]`, `{"a": SECRET}`, `{} SECRET`, `{"a": "` + strings.Repeat("x", 33<<20) + `"}`} {
		var out strings.Builder
		err := tfexternal.Serve(t.Context(), strings.NewReader(in), &out, echo)
		if !errors.Is(err, tfexternal.ErrQuery) || strings.Contains(err.Error(), "SECRET") || out.Len() > 0 {
			t.Errorf("%.20q: wrote %q, error %v", in, out.String(), err)
		}
	}
}

func TestServeGivesUpOnInputThatNeverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		defer w.Close()
		if err := tfexternal.Serve(t.Context(), r, io.Discard, echo); !errors.Is(err, tfexternal.ErrQuery) {
			t.Errorf("got %v", err)
		}
	})
}

func FuzzParseQuery(f *testing.F) {
	f.Add([]byte(`{"a": "b", "c": null, "d": [1], "e": 1e3}`))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		query, err := tfexternal.ParseQuery(data)
		if (err == nil) == (query == nil) || err != nil && !errors.Is(err, tfexternal.ErrQuery) {
			t.Errorf("got %v, %v", query, err)
		}
	})
}
