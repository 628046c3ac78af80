package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
)

const (
	// The target itself is polled, so that `get` is all that it needs.
	targetPoll = 2 * time.Second
	// The server ends each watch, and the next one starts on a fresh credential.
	watchLife = 5 * time.Minute
)

// A View is what is known at one moment: endpoints, or why there are none.
type View struct {
	Ready []Endpoint
	Err   error
	// Changed is closed once there is a newer View.
	Changed chan struct{}
}

// A Watcher keeps a View of one target up to date.
type Watcher struct {
	client *kube.Client
	target Target
	view   atomic.Pointer[View]
}

// NewWatcher makes no contact until Run is called.
func NewWatcher(client *kube.Client, target Target) *Watcher {
	w := &Watcher{client: client, target: target}
	w.view.Store(&View{Err: NotYet("there is no credential or no answer from the API server yet"), Changed: make(chan struct{})})
	return w
}

// View returns the newest View.
func (w *Watcher) View() *View { return w.view.Load() }

func (w *Watcher) publish(ready []Endpoint, err error) {
	close(w.view.Swap(&View{Ready: ready, Err: err, Changed: make(chan struct{})}).Changed)
}

// Passing reports whether waiting may mend err.
func Passing(err error) bool {
	return diagnose.Has[NotYet](err) || kube.Transient(err)
}

// Run follows the target until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for pause := time.Duration(0); ; {
		err := w.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			w.publish(nil, w.target.ExplainRefusal(ctx, w.client, err))
		}
		pause = nextPause(pause, err)
		sleep(ctx, pause)
	}
}

func nextPause(last time.Duration, err error) time.Duration {
	switch {
	case err == nil, Passing(err), errors.Is(err, errMisfit):
		return 250 * time.Millisecond
	case kube.Code(err) == http.StatusForbidden:
		return 750 * time.Millisecond // each explanation costs several requests
	}
	return min(max(2*last, time.Second), 30*time.Second) // a failing sign-in, which haste could lock out
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

type podList struct {
	Metadata struct{ ResourceVersion string }
	Items    []pod
}

// follow lists and watches. It returns nil if it should simply start again.
func (w *Watcher) follow(ctx context.Context) error {
	selected, err := w.target.resolve(ctx, w.client)
	if err != nil {
		return err
	}
	path := w.target.PodsPath() + "?" + selected.query
	list, err := kube.Get[podList](ctx, w.client, path)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, watchLife+10*time.Second)
	defer cancel()
	stream, err := w.client.Stream(ctx, fmt.Sprintf("%s&watch=true&timeoutSeconds=%.0f&resourceVersion=%s",
		path, watchLife.Seconds(), url.QueryEscape(list.Metadata.ResourceVersion)))
	if err != nil {
		return err
	}
	defer stream.Close()
	go w.pollTarget(ctx, selected, cancel)

	pods := map[string]pod{}
	for _, p := range list.Items {
		pods[p.Metadata.Name] = p
	}
	limited := &io.LimitedReader{R: stream}
	for events := json.NewDecoder(limited); ; {
		limited.N = kube.MaxReply // for each event
		w.publish(w.target.endpoints(pods, selected))
		var event struct {
			Type   string
			Object json.RawMessage
		}
		var p pod
		switch err := events.Decode(&event); {
		case errors.Is(ctx.Err(), context.Canceled):
			return NotYet(w.target.String() + " has just changed")
		case errors.Is(err, io.EOF), event.Type == "ERROR":
			return nil
		case err != nil || json.Unmarshal(event.Object, &p) != nil:
			return w.client.NetworkError(errors.New("the watch on its pods broke off"))
		case event.Type == "DELETED":
			delete(pods, p.Metadata.Name)
		default:
			pods[p.Metadata.Name] = p
		}
	}
}

// pollTarget calls changed once the target is gone, or selects other pods or another port.
func (w *Watcher) pollTarget(ctx context.Context, selected selection, changed func()) {
	for pause := targetPoll; !w.target.isPod() && sleep(ctx, pause); {
		now, err := w.target.resolve(ctx, w.client)
		if diagnose.Has[NotYet](err) || errors.Is(err, errMisfit) || err == nil && now != selected {
			changed()
			return
		}
		pause = max(targetPoll, nextPause(pause, err))
	}
}
