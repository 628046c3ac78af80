package issuer

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// inMemory returns a client whose calls reach handler without a network, so that synctest's clock runs.
func inMemory(handler func(w http.ResponseWriter, try int64)) (*Client, *atomic.Int64) {
	c, tries := New("Test", ""), new(atomic.Int64)
	c.transport.DisableKeepAlives = true
	c.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			req, err := http.ReadRequest(bufio.NewReader(server))
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, req.Body)
			w := httptest.NewRecorder()
			handler(w, tries.Add(1))
			_ = w.Result().Write(server)
		}()
		return client, nil
	}
	return c, tries
}

func post(ctx context.Context, c *Client) error {
	_, err := Call[struct{}](ctx, c, JSONCall{URL: "http://127.0.0.1/token", Body: []byte(`{"client_secret": "MARKED-SECRET"}`)})
	if err != nil {
		return c.Explain(err, "Fix the request.")
	}
	return nil
}

func TestFailures(t *testing.T) {
	for name, test := range map[string]struct {
		status           int
		retryAfter, body string
		tries            int64
		outage           bool
		says             string
	}{
		"a refusal":       {400, "", `{"error": "invalid_client", "message": "not MARKED-SECRET"}`, 1, false, "invalid_client: not [redacted]"},
		"a redirect":      {302, "", "", 1, false, "302"},
		"a fault":         {500, "", "", Tries, true, "Try again later"},
		"too many calls":  {429, "1", "", Tries, true, "retry after 1"},
		"a long pause":    {503, "3600", "", 1, true, "retry after 3600"},
		"a pause by date": {503, "Sat, 01 Jan 2000 01:00:00 GMT", "", 1, true, "retry after Sat"},
		"a huge answer":   {200, "", strings.Repeat(" ", maxAnswer+1), 1, false, "is over the limit of 4 MiB\n  Check that this is"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, tries := inMemory(func(w http.ResponseWriter, _ int64) {
					w.Header().Set("Retry-After", test.retryAfter)
					w.WriteHeader(test.status)
					_, _ = io.WriteString(w, test.body)
				})
				report := diagnose.Explain(post(t.Context(), c))
				if tries.Load() != test.tries || report.Outage != test.outage || !report.Issuer || !strings.Contains(report.String(), test.says) {
					t.Errorf("after %d tries: %+v", tries.Load(), report.Class)
					t.Log(report)
				}
			})
		})
	}
}

func TestRetryAfterIsHeededWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits := map[time.Duration]bool{}
		for range 5 {
			c, _ := inMemory(func(w http.ResponseWriter, try int64) {
				if try == 1 {
					w.Header().Set("Retry-After", "5")
					w.WriteHeader(http.StatusTooManyRequests)
				}
				_, _ = io.WriteString(w, "{}")
			})
			started := time.Now()
			err := post(t.Context(), c)
			waited := time.Since(started)
			if err != nil || waited < 5*time.Second {
				t.Errorf("after %s: %v", waited, err)
			}
			waits[waited] = true
		}
		if len(waits) == 1 {
			t.Error("every caller came back at the same moment")
		}
	})
}

func TestASlowAnswer(t *testing.T) {
	for name, test := range map[string]struct {
		singleUse, interrupt bool
		takes, want          time.Duration
		answered             bool
	}{
		"ends with the caller's deadline":              {false, false, 11 * time.Second, 3 * time.Second, false},
		"to a single-use token outlasts that":          {true, false, 11 * time.Second, 11 * time.Second, true},
		"to a single-use token still has a deadline":   {true, false, time.Minute, Deadline, false},
		"to a single-use token ends with an interrupt": {true, true, 11 * time.Second, time.Second + interruptGrace, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, tries := inMemory(func(w http.ResponseWriter, _ int64) {
					time.Sleep(test.takes)
					_, _ = io.WriteString(w, "{}")
				})
				ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
				defer cancel()
				if test.singleUse {
					ctx = SingleUse(ctx)
				}
				if test.interrupt {
					time.AfterFunc(time.Second, cancel)
				}
				started := time.Now()
				err := post(ctx, c)
				if time.Since(started) != test.want || (err == nil) != test.answered || tries.Load() != 1 {
					t.Errorf("after %s and %d tries: %v", time.Since(started), tries.Load(), err)
				}
				time.Sleep(test.takes)
			})
		})
	}
}

func TestAnOverdueAnswerIsAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, tries := inMemory(func(w http.ResponseWriter, try int64) {
			if try == 1 {
				time.Sleep(time.Minute)
			}
			_, _ = io.WriteString(w, "{}")
		})
		if err := post(t.Context(), c); err != nil || tries.Load() != 2 {
			t.Errorf("after %d tries: %v", tries.Load(), err)
		}
		time.Sleep(time.Minute)
	})
}

// Two dead nameservers cost 10 seconds.
func TestASlowDial(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer server.Close()
	synctest.Test(t, func(t *testing.T) {
		c := New("Test", "")
		c.transport.DisableKeepAlives = true
		c.dialer.ControlContext = func(ctx context.Context, _, _ string, _ syscall.RawConn) error {
			time.Sleep(12 * time.Second)
			return ctx.Err()
		}
		if _, err := Call[struct{}](t.Context(), c, JSONCall{URL: server.URL}); err != nil {
			t.Error(err)
		}
	})
}

func TestALostConnectionIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New("Test", "")
		c.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, io.EOF }
		report := diagnose.Explain(post(t.Context(), c))
		if !report.Outage || !strings.Contains(report.Cause, "cannot reach http://127.0.0.1/token") {
			t.Error(report.Class, report)
		}
	})
}

func TestPlainHTTPIsRefusedOffLoopback(t *testing.T) {
	c, tries := inMemory(func(http.ResponseWriter, int64) {})
	_, err := Call[struct{}](t.Context(), c, JSONCall{URL: "http://issuer.invalid"})
	if err == nil || !strings.Contains(err.Error(), "not an https address") || tries.Load() != 0 {
		t.Errorf("after %d tries: %v", tries.Load(), err)
	}
}
