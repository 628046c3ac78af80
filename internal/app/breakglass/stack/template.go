package stack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"time"

	sprig "github.com/go-task/slim-sprig/v3"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
)

const (
	templateFile = "main.tf.tpl"
	maxFile      = 16 << 20
	renderWait   = 30 * time.Second
)

var errTooLong = fmt.Errorf("its result is larger than %d MiB", maxFile>>20)

type cappedBuffer struct{ data bytes.Buffer }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxFile {
		return 0, errTooLong
	}
	return b.data.Write(p)
}

func render(t *template.Template, text string, data map[string]any) ([]byte, error) {
	if _, err := t.Parse(text); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), renderWait, fmt.Errorf("it did not finish in %s", renderWait))
	defer cancel()
	return retry.Within(ctx, func() ([]byte, error) {
		var out cappedBuffer
		err := t.Execute(&out, data)
		if err != nil && !errors.Is(err, errTooLong) {
			// What follows the position may quote a secret.
			position, _, _ := strings.Cut(err.Error(), ": executing ")
			return nil, fmt.Errorf("%.80s: this action fails on the data that it is given", position)
		}
		return out.data.Bytes(), err
	})
}

// renderMain turns main.tf.tpl into main.tf.
func renderMain(text, varsJSON []byte, env map[string]string) ([]byte, error) {
	var data map[string]any
	if err := json.Unmarshal(varsJSON, &data); err != nil {
		return nil, errors.New("a variable holds a number that is out of range")
	}
	data["Values"] = data["values"]
	// A template sees the runner's environment, and nothing of this machine.
	funcs := sprig.TxtFuncMap()
	funcs["env"] = func(name string) string { return env[name] }
	delete(funcs, "expandenv")
	delete(funcs, "getHostByName")
	main, err := render(template.New(templateFile).Funcs(funcs), string(text), data)
	if err != nil {
		return nil, diagnose.Failure("cannot render %s: %w", templateFile, err).
			Fix("kubemint has most of Sprig, not all. Put a finished main.tf in its place in a checkout, and pass --source-dir.")
	}
	return main, nil
}
