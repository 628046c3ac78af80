package stack

import (
	"strings"
	"testing"
	"testing/synctest"
	"text/template"
)

func TestATemplateThatNeverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := make(chan bool)
		defer close(end)
		_, err := render(template.New("").Funcs(template.FuncMap{"hang": func() bool { return <-end }}), "{{hang}}", nil)
		if err == nil || !strings.Contains(err.Error(), "did not finish") {
			t.Errorf("got %v", err)
		}
	})
}
