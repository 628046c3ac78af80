package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	// The target itself is polled, so that it needs no permission to watch.
	targetPoll = 2 * time.Second
	// The server ends each watch, and the next one starts on a fresh credential.
	watchLife = 5 * time.Minute
)

// ErrNoView is the error of a Watcher's first View.
const ErrNoView = PendingError("there is no credential or no answer from the API server yet")

// A View is what is known at one moment: endpoints, or why there are none.
type View struct {
	Endpoints []Endpoint
	Err       error
	// Containers has Endpoint.Containers for each pod that has not ended, by UID. It is nil if the pods are not known.
	Containers map[string]string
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
	w.view.Store(&View{Err: ErrNoView, Changed: make(chan struct{})})
	return w
}

// View returns the newest View.
func (w *Watcher) View() *View { return w.view.Load() }

func (w *Watcher) publish(view View) {
	view.Changed = make(chan struct{})
	close(w.view.Swap(&view).Changed)
}

func (t Target) view(pods map[string]pod, s selection) View {
	view := View{Containers: map[string]string{}}
	view.Endpoints, view.Err = t.endpoints(pods, s)
	for _, p := range pods {
		if !p.ended() {
			view.Containers[p.Metadata.UID] = p.containers()
		}
	}
	return view
}

// Retryable reports whether waiting may fix err.
func Retryable(err error) bool { return diagnose.Has[PendingError](err) || kube.Transient(err) }

// Run follows the target until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	pauses := newPauses()
	for {
		err := w.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			w.publish(View{Err: w.target.ExplainForbidden(ctx, w.client, err)})
		}
		retry.Sleep(ctx, pauses.next(err))
	}
}

// pauses holds a backoff for each kind of failure.
type pauses struct{ retryable, forbidden, other *retry.Backoff }

func newPauses() pauses {
	return pauses{
		retryable: retry.NewBackoff(100*time.Millisecond, 250*time.Millisecond),
		forbidden: retry.NewBackoff(500*time.Millisecond, time.Second), // each explanation costs several requests
		other:     retry.NewBackoff(time.Second, 30*time.Second),       // haste could lock a failing sign-in out
	}
}

func (p pauses) next(err error) time.Duration {
	switch {
	case err == nil, Retryable(err), errors.Is(err, errUnusable):
		p.other.Reset()
		return p.retryable.Next(err)
	case kube.Code(err) == http.StatusForbidden:
		return p.forbidden.Next(err)
	}
	return p.other.Next(err)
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
	events := json.NewDecoder(limited)
	for {
		w.publish(w.target.view(pods, selected))
		var event struct {
			Type   string
			Object json.RawMessage
		}
		limited.N = kube.MaxReply // for each event
		err := events.Decode(&event)
		if errors.Is(ctx.Err(), context.Canceled) {
			return PendingError(w.target.String() + " has just changed")
		}
		if errors.Is(err, io.EOF) || event.Type == "ERROR" {
			return nil
		}
		var p pod
		if err != nil || json.Unmarshal(event.Object, &p) != nil {
			return w.client.NetworkError(errors.New("the watch on its pods broke off"))
		}
		if event.Type == "DELETED" {
			delete(pods, p.Metadata.Name)
		} else {
			pods[p.Metadata.Name] = p
		}
	}
}

// pollTarget calls changed once the target is gone, or selects other pods or another port.
func (w *Watcher) pollTarget(ctx context.Context, selected selection, changed func()) {
	if w.target.isPod() {
		return
	}
	pauses, pause := newPauses(), targetPoll
	for retry.Sleep(ctx, pause) {
		now, err := w.target.resolve(ctx, w.client)
		if diagnose.Has[PendingError](err) || errors.Is(err, errUnusable) || err == nil && !reflect.DeepEqual(now, selected) {
			changed()
			return
		}
		pause = max(targetPoll, pauses.next(err))
	}
}
