package helm

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

const (
	// heartbeatAnnotation is on each pending record that was written through an endpoint. Its value
	// is heartbeatFormat and a random text, which changes at each beat, so that no two clocks need agree.
	heartbeatAnnotation = "kubemint.io/heartbeat"
	heartbeatFormat     = "1:"
	beatEvery           = 10 * time.Second
	// overdueAfter is well before another run takes the heartbeat for stopped.
	overdueAfter = 25 * time.Second
)

func newHeartbeat() string { return heartbeatFormat + rand.Text() }

// operations are the installs, upgrades and rollbacks that are passing through an endpoint. helm's own record of one has no owner, so
// a run that is killed leaves it pending for good. Each therefore gets a heartbeat, by which a later run can tell that it has stopped.
type operations struct {
	next proxy.Handler
	// running ends when the endpoint closes.
	running context.Context
	// inFlight and finished count the clients' requests. While helm works it is polling or watching.
	inFlight, finished atomic.Int64

	mu      sync.Mutex
	pending map[releaseID]*operation
}

type operation struct {
	id        releaseID
	uid       types.UID
	record    recordClient
	end       context.CancelFunc
	isInstall bool
	chart     *chart

	mu       sync.Mutex
	lastBeat time.Time
	// stopped is why helm may write no more.
	stopped error
}

var errInterrupted = errors.New("the run was interrupted, so kubemint has ended this release's operation")

// Do passes a request on.
func (o *operations) Do(req proxy.Request) (*http.Response, error) {
	o.inFlight.Add(1)
	context.AfterFunc(req.Context(), func() {
		o.inFlight.Add(-1)
		o.finished.Add(1)
	})
	if req.IsRead() || req.IsDryRun() {
		return o.next.Do(req)
	}
	id, _ := releaseOf(req)
	if id.name != "" {
		return o.writeRecord(req, id)
	}
	path := req.ObjectPath()
	for _, op := range o.all() {
		if op.chart.has(path) {
			req.Guard = op.mayWrite
		}
	}
	return o.next.Do(req)
}

func (o *operations) all() []*operation {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.pending))
}

func (o *operations) of(id releaseID) *operation {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.pending[id]
}

// set replaces a release's operation. nil stands for none.
func (o *operations) set(id releaseID, op *operation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if earlier := o.pending[id]; earlier != nil {
		earlier.end()
	}
	delete(o.pending, id)
	if op != nil {
		o.pending[id] = op
	}
}

func (o *operations) writeRecord(req proxy.Request, id releaseID) (*http.Response, error) {
	pending, op := isPending(req.Metadata().Labels["status"]), o.of(id)
	if op != nil && req.Method == http.MethodPut {
		req.Guard = func() error {
			err := op.mayWrite()
			if !pending && errors.Is(err, errInterrupted) {
				return nil // helm may still record how the operation ended, which it knows better than we do
			}
			return err
		}
	}
	if pending {
		req = req.WithAnnotation(heartbeatAnnotation, newHeartbeat())
		req.Header.Set("Accept", proxy.JSONType)
	}
	resp, err := o.next.Do(req)
	switch {
	case err != nil || resp.StatusCode >= http.StatusMultipleChoices:
	case pending && req.Method == http.MethodPost:
		var created record
		body, _ := proxy.Peek(resp, kube.MaxReply)
		if json.Unmarshal(body, &created) == nil {
			o.begin(req, id, created)
		}
	case !pending && op != nil && req.URL.Path == op.record.get.URL.Path:
		o.set(id, nil)
	}
	return resp, err
}

func (o *operations) begin(create proxy.Request, id releaseID, created record) {
	ctx, end := context.WithCancel(o.running)
	get := create.WithContext(ctx).Get(create.URL.Path + "/" + created.Metadata.Name)
	op := &operation{
		id: id, uid: created.Metadata.UID, record: recordClient{o.next, get}, end: end, isInstall: created.status() == "pending-install",
		chart: newChart(o.next, get, created), lastBeat: time.Now(),
	}
	o.set(id, op)
	go func() {
		for seen := o.finished.Load(); retry.Sleep(ctx, beatEvery); {
			// An endpoint may outlive its client. The heartbeat must then stop, or nobody could recover the release.
			finished := o.finished.Load()
			if finished != seen || o.inFlight.Load() > 0 {
				_ = op.beat() // if this leaves the heartbeat overdue, helm's next write checks the record
			}
			seen = finished
		}
	}()
}

func (op *operation) owns(r record) bool { return r.Metadata.UID == op.uid && isPending(r.status()) }

// readOwn returns the record, and stops op if that is no longer its own.
func (op *operation) readOwn() (record, error) {
	r, err := op.record.read()
	if err != nil && !proxy.IsNotFound(err) {
		return r, err
	}
	if !op.owns(r) {
		return r, op.stop(diagnose.Failure("someone else has ended the operation on the release %s", op.id).
			Fix("Another run does so if this one could not reach the cluster for %s. Plan again.", stoppedAfter))
	}
	return r, nil
}

func (op *operation) beat() error {
	start := time.Now()
	r, err := op.readOwn()
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&r.Metadata, heartbeatAnnotation, newHeartbeat())
	if err := op.record.update(r); err != nil {
		return err
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	op.lastBeat = start
	return nil
}

// stop returns the first reason that it was given.
func (op *operation) stop(reason error) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.stopped == nil {
		op.stopped = reason
	}
	op.end()
	return op.stopped
}

func (op *operation) state() (overdue bool, stopped error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	return time.Since(op.lastBeat) > overdueAfter, op.stopped
}

// mayWrite keeps a run that has been cut off from writing over the run that has recovered its release since.
func (op *operation) mayWrite() error {
	overdue, stopped := op.state()
	if stopped != nil || !overdue {
		return stopped
	}
	_, err := op.readOwn()
	_, stopped = op.state() // the heartbeat may have found out first, and so ended that read
	return cmp.Or(stopped, err)
}

// abandon marks each pending release as failed, because helm will not get to do so. It returns a note for each.
func (o *operations) abandon(ctx context.Context) (notes []error) {
	var mu sync.Mutex
	var marking sync.WaitGroup
	for _, op := range o.all() {
		if _, stopped := op.state(); stopped != nil {
			continue
		}
		marking.Go(func() {
			_ = op.stop(errInterrupted)
			client := recordClient{o.next, op.record.get.WithContext(ctx)}
			r, err := client.read()
			if err == nil && op.owns(r) && client.markFailed(r, "The run ended first") == nil {
				mu.Lock()
				defer mu.Unlock()
				notes = append(notes, diagnose.Failure("marked the release %s as failed, because the run ended before helm did", op.id))
			}
		})
	}
	marking.Wait()
	return notes
}
