package helm

import (
	"context"
	"net/http"
	"sync"

	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// groupLists answers the requests for the list of groups that helm makes for each object of a chart, to find the object's URL.
// A recent list will do for that. So will an older one from the same operation, in an outage that is longer than helm's patience.
type groupLists struct {
	// answers has the latest answer to each request since a chart last asked for the cluster's version. The list
	// that follows that request fills .Capabilities, and so is never older than it.
	answers sync.Map
}

type groupList struct {
	contentType string
	body        []byte
}

func (d *groupLists) beforeCapabilities() { d.answers.Clear() }

func (d *groupLists) groups(next proxy.Handler, req proxy.Request) (*http.Response, error) {
	key, ctx := req.URL.Path+" "+req.Header.Get("Accept"), req.Context()
	ask := req.Again()
	if _, ok := d.answers.Load(key); ok {
		ask.Freshness = proxy.Recent
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, proxy.DiscoveryTimeout)
		defer cancel()
	}
	resp, err := next.Do(ask.WithContext(ctx))
	if earlier, ok := d.answers.Load(key); ok && ctx.Err() != nil {
		return proxy.Reply(req, http.StatusOK, earlier.(groupList).contentType, earlier.(groupList).body), nil
	}
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	if body, whole := proxy.Peek(resp, kube.MaxReply); whole {
		d.answers.Store(key, groupList{resp.Header.Get("Content-Type"), body})
	}
	return resp, nil
}
