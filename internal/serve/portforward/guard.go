package portforward

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
)

// An endedError says that a connection's pod, or the sandbox that holds the pod's network, has ended.
type endedError string

func (e endedError) Error() string { return string(e) }

// guard ends s when its pod ends. The node does not: once the pod's network is
// gone, a connection gets no FIN or RST for two minutes, while pings are answered.
func (f *Forwarder) guard(ctx context.Context, s *session) {
	defer context.AfterFunc(ctx, s.Close)()
	defer time.AfterFunc(maxAge, func() { f.pool.age(s) }).Stop()
	// The pod is watched by name, because it may leave the target and still serve its connections.
	watcher, release := f.podWatchers.take(ctx, s.to.UID, func() *pods.Watcher { return pods.NewWatcher(f.client, f.target.Pod(s.to)) })
	defer release()
	seen := s.to.Containers
	for {
		view := watcher.View()
		containers, alive := view.Containers[s.to.UID]
		switch {
		case view.Containers == nil:
		case !alive:
			s.Drain(endedError(fmt.Sprintf("pod %s has ended", s.to.Pod)))
			return
		case containers != seen:
			seen = containers
			s.Retire()
			go checkSandbox(ctx, s)
		}
		select {
		case <-view.Changed:
		case <-s.Done():
			return
		}
	}
}

// checkSandbox asks the node, since a pod's status does not tell a new container from a new sandbox.
// A session belongs to one sandbox for life.
func checkSandbox(ctx context.Context, s *session) {
	stream, err := s.Probe(ctx, s.to.Port)
	if err == nil {
		<-stream.Done()
		err = stream.Err()
	}
	if err != nil && mentions(err, sandboxEnded) {
		s.Drain(endedError(fmt.Sprintf("the sandbox of pod %s has ended", s.to.Pod)))
	}
}

// podWatchers lets all sessions to a pod share one watch.
type podWatchers struct {
	mu    sync.Mutex
	byUID map[string]*podWatcher
}

type podWatcher struct {
	*pods.Watcher
	users int
	stop  func()
}

func (p *podWatchers) take(ctx context.Context, uid string, create func() *pods.Watcher) (_ *pods.Watcher, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.byUID[uid]
	if w == nil {
		w = &podWatcher{Watcher: create()}
		ctx, w.stop = context.WithCancel(ctx)
		go w.Run(ctx)
		p.byUID[uid] = w
	}
	w.users++
	return w.Watcher, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if w.users--; w.users == 0 {
			w.stop()
			delete(p.byUID, uid)
		}
	}
}
