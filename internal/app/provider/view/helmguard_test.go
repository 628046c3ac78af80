package view

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

const (
	secrets = "/api/v1/namespaces/apps/secrets"
	lookUp  = "GET " + secrets + "?labelSelector=owner%3Dhelm%2Cname%3D"
)

func TestEveryFailedLookUpIsRecorded(t *testing.T) {
	for cause, cluster := range map[string]http.HandlerFunc{
		"401 Unauthorized: the cause":                         failing(401),
		"403 Forbidden: the cause":                            failing(403),
		"503 Service Unavailable: the cause":                  failing(503),
		"404 Not Found, and no Kubernetes object":             serving(nil),
		"200 OK, and no Kubernetes object":                    serving(map[string]string{secrets: "<html>"}),
		"502 Bad Gateway: the cluster's answer was cut short": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		guard := &HelmGuard{}
		code, _ := strconv.Atoi(cause[:3])
		expect(t, guard.Wrap(cluster), exchange{lookUp + "web", code, ""})
		if got := guard.Misses(); !slices.Equal(got, []Miss{{"apps/web", cause}}) {
			t.Errorf("got %v, want %q", got, cause)
		}
	}
}

func TestOtherFailuresAreLeftToTheirClients(t *testing.T) {
	guard := &HelmGuard{Hold: time.Hour, Version: []byte(`{"minor":"34"}`)}
	expect(t, guard.Wrap(failing(503)),
		exchange{"GET /version", 200, `"34"`},
		exchange{"GET " + secrets, 503, ""},
		exchange{"GET " + secrets + "?labelSelector=name%3Dweb", 503, ""},
	)
	if got := guard.Misses(); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestALookUpOutlastsAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var back time.Time
		guard := &HelmGuard{Hold: time.Minute}
		handler := guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if time.Now().Before(back) {
				failing(502)(w, r)
				return
			}
			serving(map[string]string{secrets: object})(w, r)
		}))
		for range 2 {
			back = time.Now().Add(50 * time.Second)
			expect(t, handler, exchange{lookUp + "web", 200, object})
		}
		if got := guard.Misses(); len(got) > 0 {
			t.Errorf("got %v", got)
		}

		start := time.Now()
		back = start.Add(time.Hour)
		expect(t, handler, exchange{lookUp + "web", 502, ""}, exchange{lookUp + "db", 502, ""})
		if held := time.Since(start); held != time.Minute || len(guard.Misses()) != 2 {
			t.Errorf("a long outage held two look-ups for %s, and left %v", held, guard.Misses())
		}
	})
}

// helm gives up on /version by itself, and the run may end before the guard's next attempt.
func TestALookUpThatHelmAbandonsIsRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := &HelmGuard{Hold: time.Hour}
		ctx, cancel := context.WithTimeout(t.Context(), retryPause/2)
		defer cancel()
		go guard.Wrap(failing(503)).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, versionPath, nil))
		<-ctx.Done()
		if got := guard.Misses(); len(got) != 1 {
			t.Errorf("got %v", got)
		}
	})
}
