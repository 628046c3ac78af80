package issuer

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/base/spec"
)

const (
	firstPause = 200 * time.Millisecond
	maxPause   = 15 * time.Second
	maxAnswer  = 4 << 20
	// interruptGrace is how long an interrupted call still waits for an answer that cannot be had again.
	interruptGrace = 5 * time.Second
)

var errUnreachable = errors.New("cannot reach")

type singleUseKey struct{}

// SingleUse marks the calls that spend a token which may work only once. Their answer
// holds the only copy of the next token, so once the request is out it is awaited until
// Deadline, even past ctx's own deadline. Cancelling ctx still ends the wait, after a short grace.
func SingleUse(ctx context.Context) context.Context {
	return context.WithValue(ctx, singleUseKey{}, true)
}

// Pause is how long to wait after a failed try, counted from 1.
func Pause(try int, err error) time.Duration {
	pauses := retry.NewBackoff(firstPause, maxPause)
	for range try - 1 {
		pauses.Next(nil)
	}
	return pauses.Next(err)
}

func readBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	defer req.Body.Close()
	return io.ReadAll(req.Body)
}

// exchange returns the last answer, if there was one, and an error unless that was a success.
func (c *Client) exchange(req *http.Request, body []byte) (*http.Response, error) {
	toMetadata := c.Metadata && net.ParseIP(req.URL.Hostname()).IsLinkLocalUnicast()
	if !spec.PrivateURL(req.URL) && !toMetadata {
		return nil, fmt.Errorf("%s is not an https address, and secrets go to no other, except on loopback", addressOf(req))
	}
	end := time.Now().Add(Deadline)
	for try := 1; ; try++ {
		resp, err := c.send(req, body, end)
		if try == Tries || !c.retryable(err) {
			return resp, err
		}
		// A pause past the deadline would only lose the service's reason.
		pause := Pause(try, err)
		if pause > time.Until(end) || !retry.Sleep(req.Context(), pause) {
			return resp, err
		}
	}
}

func (c *Client) retryable(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Retryable() || status.Status == c.RetryStatus
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	return errors.Is(err, errUnreachable)
}

// send makes one try.
func (c *Client) send(req *http.Request, body []byte, end time.Time) (*http.Response, error) {
	ctx, cancel := tryContext(req.Context(), end)
	defer cancel()
	req = req.WithContext(ctx)
	req.Body = nil
	if len(body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	address := addressOf(req)
	resp, err := c.transport.RoundTrip(req)
	if diagnose.Has[*tls.CertificateVerificationError](err) || diagnose.Has[tls.RecordHeaderError](err) {
		return nil, fmt.Errorf("no secure connection to %s: %w", address, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", errUnreachable, address, err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", errUnreachable, address, err)
	}
	if len(answer) > maxAnswer {
		return nil, diagnose.Issuer("the answer of %s is over the limit of %d MiB", address, maxAnswer>>20).
			Fix("Check that this is the service's address.")
	}
	resp.Body = io.NopCloser(bytes.NewReader(answer))
	if resp.StatusCode >= http.StatusMultipleChoices {
		return resp, NewStatusError(address, resp, answer)
	}
	return resp, nil
}

// tryContext ends with the caller's, at end, or when the answer is overdue. SingleUse has the exceptions.
func tryContext(caller context.Context, end time.Time) (context.Context, context.CancelFunc) {
	if caller.Err() != nil {
		return context.WithCancel(caller)
	}
	singleUse := caller.Value(singleUseKey{}) != nil
	ctx, abort := context.WithCancelCause(context.WithoutCancel(caller))
	ctx, cancel := context.WithDeadlineCause(ctx, end, fmt.Errorf("no answer in %s", Deadline))
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		connected.Store(true)
		if !singleUse {
			time.AfterFunc(AnswerTimeout, func() { abort(fmt.Errorf("no answer in %s", AnswerTimeout)) })
		}
	}}
	stop := context.AfterFunc(caller, func() {
		if !singleUse || !connected.Load() {
			abort(caller.Err())
		} else if errors.Is(caller.Err(), context.Canceled) {
			time.AfterFunc(interruptGrace, func() { abort(caller.Err()) })
		}
	})
	return httptrace.WithClientTrace(ctx, trace), func() {
		stop()
		cancel()
	}
}
