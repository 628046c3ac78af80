package helm

import (
	"net/http"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// readAheadWindow is how many objects are read before helm gets to them. It takes helm less than proxy.MaxAge to patch so many.
const readAheadWindow = 12

// readObject answers helm's read of one of a chart's objects. helm makes them one after another: one for each object to see that an install
// may create it, and two or three for each in an upgrade.
// Its waits for a rollout and a chart's `lookup` name their client, and never come here.
func (a *Adapter) readObject(req proxy.Request) (*http.Response, error) {
	if _, written := a.written.Load(req.URL.Path); written {
		return a.wait(req) // for it to go, or for a CRD to be served
	}
	req.Freshness = proxy.RecentOrUnlisted
	for _, op := range a.operations.all() {
		// An upgrade skips the deletion of an object that seems to be absent, and a gateway may filter a list.
		if !op.isInstall {
			req.Freshness = proxy.Recent
		}
		for _, path := range op.following(req.URL.Path) {
			ahead := op.record.get.Get(path).AsOptional()
			ahead.Freshness = proxy.Recent
			go func() { _, _ = proxy.FetchRaw(a.next, ahead) }() // if it fails, helm's own read goes to the cluster
		}
	}
	return a.send(req)
}

// following returns the objects that come after one in the chart, and have not been read ahead of late.
func (op *operation) following(objectPath string) (paths []string) {
	op.mu.Lock()
	defer op.mu.Unlock()
	i := slices.Index(op.objects, objectPath)
	if i < 0 {
		return nil
	}
	for _, path := range op.objects[i+1 : min(i+1+readAheadWindow, len(op.objects))] {
		if time.Since(op.readAhead[path]) > proxy.MaxAge {
			op.readAhead[path] = time.Now()
			paths = append(paths, path)
		}
	}
	return paths
}
