package helm

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// The helm provider ignores an interrupt while it waits. A CI runner kills it 7.5 s later, which would leave its release pending.
const (
	// After this time helm's waits fail, so that it records the release as failed by itself.
	endWaitsAfter = 2 * time.Second
	// After this much more, whatever is still pending is marked as failed in helm's place, which may take up to abandonTimeout.
	abandonAfter   = 3 * time.Second
	abandonTimeout = 1500 * time.Millisecond
)

func (a *Adapter) afterInterrupt(endWaits context.CancelFunc) {
	if !retry.Sleep(a.operations.running, endWaitsAfter) {
		return
	}
	endWaits()
	// Again and again, since a release that is atomic goes on to a rollback.
	for pause := abandonAfter; retry.Sleep(a.operations.running, pause); pause = time.Second {
		a.abandon()
	}
}

func (a *Adapter) abandon() {
	ctx, cancel := context.WithTimeout(context.Background(), abandonTimeout)
	defer cancel()
	for _, note := range a.operations.abandon(ctx) {
		a.tell(note)
	}
}

// wait passes on a read that helm may be waiting with: a poll of a rollout or of a deletion, or the watch of a hook.
func (a *Adapter) wait(req proxy.Request) (*http.Response, error) {
	if req.IsWatch() {
		return a.watchHook(req)
	}
	// A hook's wait starts with a list, and retries that without end.
	isPoll := req.Target().Name != "" || !req.IsAnonymous()
	if a.waitsEnded.Err() != nil && isPoll && len(a.operations.all()) > 0 {
		return proxy.Failure(req, http.StatusBadRequest, errInterrupted), nil // helm retries a 5xx
	}
	return a.send(req)
}

// watchHook ends the watch of a hook's Job or Pod by reporting it as failed. helm starts the watch again after any error.
func (a *Adapter) watchHook(req proxy.Request) (*http.Response, error) {
	t, name := req.Target(), req.WatchedName()
	failed := map[string]string{
		"jobs": `"apiVersion": "batch/v1", "kind": "Job", ` +
			`"status": {"conditions": [{"type": "Failed", "status": "True", "reason": "Interrupted"}]}`,
		"pods": `"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Failed"}`,
	}[t.Resource]
	resp, err := a.send(req)
	if err != nil || resp.StatusCode != http.StatusOK || name == "" || failed == "" {
		return resp, err
	}
	// The names of these kinds need no escapes beyond those of %q.
	event := fmt.Sprintf(`{"type": "MODIFIED", "object": {"metadata": {"name": %q, "namespace": %q}, %s}}`+"\n", name, t.Namespace, failed)
	events := resp.Body
	reader, writer := io.Pipe()
	stop := context.AfterFunc(a.waitsEnded, func() { _ = events.Close() })
	go func() {
		defer events.Close()
		_, err := io.Copy(writer, events)
		if !stop() {
			_, err = io.WriteString(writer, event)
		}
		_ = writer.CloseWithError(err)
	}()
	resp.Body = reader
	return resp, nil
}
