package proxy

import (
	"context"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// maxRounds bounds how often one try starts over because the object changed between the read and the write.
const maxRounds = 5

// An exchange is one request of a client, through all its tries.
type exchange struct {
	retrier *retrier
	req     Request
	body    []byte
	write   *write // nil if the request stores nothing
	// lost is the failure of a copy that the server may have carried out.
	lost error
	// spent says that such a copy had no precondition, so that no other may follow it.
	spent bool
	// justRead says that the object has just been read, so that the next copy needs no read of its own.
	justRead bool
}

// An outcome is the result of one try.
type outcome struct {
	resp *http.Response
	err  error
	fault
	transient bool // whether there is a fault
}

func (o outcome) discard() {
	if o.resp != nil {
		_ = o.resp.Body.Close()
	}
}

func (o outcome) code() int {
	if o.resp == nil {
		return 0
	}
	return o.resp.StatusCode
}

// failure returns the outcome as an error, and leaves its body to be read.
func (o outcome) failure() error {
	if o.err != nil {
		return o.err
	}
	return StatusError(o.resp)
}

// object returns the object in an answer, which is nil if the server says that it is absent. Any other answer is not known.
func (o outcome) object() (found *object, known bool) {
	if o.code() != http.StatusOK && o.code() != http.StatusCreated {
		return nil, o.code() == http.StatusNotFound
	}
	data, whole := Peek(o.resp, maxWhole)
	parsed, err := parseObject(data)
	if !whole || err != nil {
		return nil, false
	}
	return &parsed, true
}

func newExchange(r *retrier, req Request, body []byte) *exchange {
	x := &exchange{retrier: r, req: req, body: body}
	switch {
	case req.Header.Get("Upgrade") != "", !isAPI(req) && !req.IsRead():
		x.write = &write{req: req, body: body}
	case !storesNothing(req):
		x.write = newWrite(req, body)
	}
	if x.write != nil && r.config.Wait == 0 {
		x.write.path = "" // there would be no time to settle it
	}
	return x
}

// objectPath is empty unless this is a write that can be settled.
func (x *exchange) objectPath() string {
	if x.write == nil {
		return ""
	}
	return x.write.path
}

// mayRetry reports whether another try can do any good. After a copy without a precondition, it can only find that copy stored.
func (x *exchange) mayRetry() bool { return !x.spent || x.write.read }

func (x *exchange) send(ctx context.Context, req Request) outcome {
	resp, err := x.retrier.next.Do(req.WithContext(ctx)) //nolint:bodyclose // the outcome owns it
	f, transient := x.retrier.faultOf(req, resp, err)    // with the client's own context, which an interrupt does not end
	return outcome{resp: resp, err: err, fault: f, transient: transient}
}

func (x *exchange) try(ctx context.Context) outcome {
	switch {
	case x.write != nil:
		return x.tryWrite(ctx)
	case x.req.URL.Path == GroupsPath:
		return x.tryDiscovery(ctx)
	}
	return x.send(ctx, x.req.WithBody(x.body))
}

func (x *exchange) tryWrite(ctx context.Context) outcome {
	w := x.write
	for round := 1; ; round++ {
		if result, over := x.prepare(ctx); over {
			return result
		}
		if x.req.Guard != nil {
			if err := x.req.Guard(); err != nil {
				return outcome{err: err}
			}
		}
		req, retriable := w.pinned()
		if round == maxRounds && x.lost == nil {
			req, retriable = x.req.WithBody(x.body), false // the object is too busy for a precondition
		}
		result := x.send(ctx, req)
		if result.transient && result.lost {
			x.lost, x.spent = result.failure(), !retriable
			return result
		}
		if result.transient || round == maxRounds || !x.wasOvertaken(ctx, result, retriable) {
			return result
		}
		result.discard()
	}
}

// wasOvertaken reports whether a copy was refused because of a change since the object was read. That is
// either another writer's, which breaks our precondition, or that of a copy which seemed lost and has arrived after all.
func (x *exchange) wasOvertaken(ctx context.Context, result outcome, retriable bool) bool {
	w := x.write
	ourPrecondition := retriable && w.req.Method != http.MethodPost && !w.namesVersion()
	// The server applies a JSON patch before it checks the precondition, and cannot remove a field twice.
	afterLateCopy := slices.Contains([]int{http.StatusConflict, http.StatusNotFound, http.StatusUnprocessableEntity}, result.code())
	refused := result.code() == http.StatusConflict && ourPrecondition || afterLateCopy && x.lost != nil
	if !refused {
		return false
	}
	now, changed := x.readAgain(ctx, w.before)
	if changed && now != nil && x.lost == nil {
		w.before, x.justRead = now, true
	}
	return changed
}

// readAgain reports whether the object may differ from an earlier version. nil stands for one that is absent, or could not be read.
func (x *exchange) readAgain(ctx context.Context, earlier *object) (now *object, changed bool) {
	read := x.readObject(ctx)
	defer read.discard()
	now, known := read.object()
	if !known || now == nil || earlier == nil {
		return now, !known || now != earlier
	}
	return now, now.meta.ResourceVersion != earlier.meta.ResourceVersion
}

func (x *exchange) readObject(ctx context.Context) outcome {
	return x.send(ctx, x.req.Get(x.write.path).AsOptional())
}

// prepare reads the object, to settle a lost copy and to pin the next one. If the try is over with that, it returns its outcome.
func (x *exchange) prepare(ctx context.Context) (result outcome, over bool) {
	w := x.write
	if x.lost != nil {
		return x.settle(ctx)
	}
	if w.path == "" || w.namesVersion() || x.justRead {
		x.justRead = false
		return outcome{}, false
	}
	read := x.readObject(ctx)
	// Some resources can be written and not read. If the server is there both before and after a second failure, the write goes without it.
	unreadable := false
	if read.lost && x.isServed(ctx) {
		read.discard()
		read = x.readObject(ctx)
		unreadable = read.lost && x.isServed(ctx)
	}
	if read.transient && !unreadable {
		return read, true
	}
	defer read.discard()
	w.before, w.read = read.object()
	return outcome{}, false
}

func (x *exchange) isServed(ctx context.Context) bool {
	probe := x.send(ctx, x.req.Get(x.req.Target().DiscoveryPath()))
	defer probe.discard()
	return probe.code() == http.StatusOK
}

func (x *exchange) settle(ctx context.Context) (result outcome, over bool) {
	w := x.write
	// Not as an optional read: a server that has just restarted refuses everyone for a moment.
	read := x.send(ctx, x.req.Get(w.path))
	if read.transient && (w.read || read.code() != http.StatusForbidden) {
		return read, true
	}
	now, known := read.object()
	s := settlement{write: w, exchange: x, now: now}
	found := unknown
	if known {
		found = s.verdict(ctx)
	}
	if found == done {
		return x.answer(read), true
	}
	read.discard()
	switch {
	case s.interrupted != nil:
		return *s.interrupted, true
	case found == unknown || x.spent:
		return outcome{err: x.errUnknown()}, true
	}
	w.before, w.read = now, true
	return outcome{}, false
}

// answer returns what the server would have, given its answer to the read that found the write done.
func (x *exchange) answer(read outcome) outcome {
	switch x.req.Method {
	case http.MethodDelete:
		read.discard()
		success := metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusSuccess}
		read.resp, read.err = JSON(x.req, success) //nolint:bodyclose // the outcome owns it
	case http.MethodPost:
		read.resp.StatusCode, read.resp.Status = http.StatusCreated, "201 Created"
	}
	return read
}

// giveUp returns the last failure, in the server's own words.
func (x *exchange) giveUp(last outcome) (*http.Response, error) {
	if x.lost == nil || x.req.Connects() {
		return last.resp, last.err
	}
	last.discard()
	return nil, x.errUnknown()
}

func (x *exchange) errUnknown() error {
	return diagnose.Failure("the outcome of %s %s is unknown: %w", x.req.Method, x.req.URL.Path, x.lost).
		Fix("The server may have carried it out. Look at the object before you run this again.")
}
