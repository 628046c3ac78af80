package endpoint

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// discoveryPatience is how long a request for discovery may take. client-go gives up on one after 32 s.
const discoveryPatience = 25 * time.Second

// helmDiscovery carries helm through an outage that is longer than its patience. helm asks for the list of groups again
// for each object of a chart, to find the object's URL. For that, a list from earlier in the operation is as good as a new one.
type helmDiscovery struct {
	// answers has the latest answer to each request since a chart last asked for the cluster's version. The list
	// that follows that request fills .Capabilities, and so is never older than it.
	answers sync.Map
}

func (d *helmDiscovery) beforeCapabilities() { d.answers.Clear() }

func (d *helmDiscovery) groups(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	key, ctx := req.URL.Path+" "+req.Header.Get("Accept"), req.Context()
	if _, ok := d.answers.Load(key); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, discoveryPatience)
		defer cancel()
	}
	ask := Ask(req.WithContext(readingWhole(ctx)), req.URL.RequestURI())
	ask.Header.Set("Accept", req.Header.Get("Accept"))
	resp, err := next.RoundTrip(ask)
	if earlier, ok := d.answers.Load(key); ok && ctx.Err() != nil {
		return earlier.(*document).reply(req), nil
	}
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	if body, whole := peek(resp, maxWhole); whole {
		d.answers.Store(key, &document{ContentType: resp.Header.Get("Content-Type"), Body: body})
	}
	return resp, nil
}
