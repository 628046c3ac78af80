package endpoint

import (
	"context"
	"net/http"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// maxRounds bounds how often one try starts over because the object changed between the look and the write.
const maxRounds = 5

// An exchange is one request of a client, through all its tries.
type exchange struct {
	hold  *hold
	req   *http.Request
	body  []byte
	write *write // nil if the request is idempotent
	// lost is the failure of a copy that the server may have carried out.
	lost error
}

// An outcome is the result of one try.
type outcome struct {
	resp *http.Response
	err  error
	fault
	passing bool // whether there is a fault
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
	return statusError(o.resp)
}

func newExchange(h *hold, req *http.Request, body []byte) *exchange {
	x := &exchange{hold: h, req: req, body: body}
	switch {
	case req.Header.Get("Upgrade") != "", !isAPI(req) && !IsRead(req):
		x.write = &write{req: req}
	case !isIdempotent(req, body):
		x.write = newWrite(req, body)
	}
	if x.write != nil && h.config.Wait == 0 {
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

func (x *exchange) mayRepeat() bool { return x.lost == nil || x.objectPath() != "" }

func (x *exchange) send(ctx context.Context, req *http.Request) outcome {
	resp, err := x.hold.next.RoundTrip(req.WithContext(ctx)) //nolint:bodyclose // the outcome owns it
	f, passing := x.hold.faultOf(req, resp, err)             // with the client's own context, which an interrupt does not end
	return outcome{resp: resp, err: err, fault: f, passing: passing}
}

func (x *exchange) try(ctx context.Context) outcome {
	if x.write == nil && x.req.URL.Path == GroupsPath {
		return x.tryDiscovery(ctx)
	}
	if x.write == nil {
		return x.send(ctx, withBody(x.req, x.body))
	}
	for round := 1; ; round++ {
		if result, over := x.lookFirst(ctx); over {
			return result
		}
		body, pinned := x.write.pinned()
		if round == maxRounds && x.lost == nil {
			body, pinned = x.body, false // the object is too busy for a pin
		}
		result := x.send(ctx, withBody(x.req, body))
		if result.passing && result.lost {
			x.lost = result.failure()
			return result
		}
		// Either someone has written since the look, or the copy that seemed lost has arrived after all.
		overtaken := result.code() == http.StatusConflict && (pinned || x.lost != nil) || result.code() == http.StatusNotFound && x.lost != nil
		if !overtaken || result.passing || round == maxRounds {
			return result
		}
		result.discard()
	}
}

// lookFirst reads the object, to settle a lost copy and to know what the next one starts from.
// If the try is over with that, it returns its outcome.
func (x *exchange) lookFirst(ctx context.Context) (result outcome, over bool) {
	w := x.write
	// A PUT names the version that it starts from.
	if w.path == "" || x.req.Method == http.MethodPut && x.lost == nil {
		return outcome{}, false
	}
	look := x.send(ctx, w.look())
	// An identity may have the right to write an object and not to read it.
	if look.passing && (x.lost != nil || look.code() != http.StatusForbidden) {
		return look, true
	}
	now, seen := look.object()
	if x.lost != nil {
		verdict := cannotTell
		if seen {
			verdict = w.settle(now)
		}
		switch verdict {
		case done:
			resp, err := w.answer(look.resp) //nolint:bodyclose // the outcome owns it
			return outcome{resp: resp, err: err}, true
		case cannotTell:
			look.discard()
			return outcome{err: x.errUnknown()}, true
		}
	}
	look.discard()
	w.before, w.looked = now, seen
	return outcome{}, false
}

// object returns what a look has found, which is nil if the object is absent.
func (o outcome) object() (found *object, seen bool) {
	if o.code() != http.StatusOK {
		return nil, o.code() == http.StatusNotFound
	}
	data, whole := peek(o.resp, maxWhole)
	parsed, err := parseObject(data)
	return &parsed, whole && err == nil
}

// giveUp returns the last failure, in the server's own words.
func (x *exchange) giveUp(last outcome) (*http.Response, error) {
	if x.lost == nil || Connects(x.req) {
		return last.resp, last.err
	}
	last.discard()
	return nil, x.errUnknown()
}

func (x *exchange) errUnknown() error {
	return diagnose.Failure("the outcome of %s %s is unknown: %w", x.req.Method, x.req.URL.Path, x.lost).
		Fix("The server may have carried it out. Look at the object before you run this again.")
}
