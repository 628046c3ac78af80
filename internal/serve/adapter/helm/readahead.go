package helm

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// readAheadWindow is how many objects are read before helm gets to them. It takes helm less than proxy.MaxAge to patch so many.
const readAheadWindow = 12

// readObject answers helm's read of one of a chart's objects. helm makes them one after another: one for each object to see that an install
// may create it, and two or three for each in an upgrade.
// Its waits for a rollout and a chart's `lookup` name their client, and never come here.
func (a *Adapter) readObject(req proxy.Request) (*http.Response, error) {
	pending := a.operations.all()
	_, written := a.written.Load(req.URL.Path)
	if written || slices.ContainsFunc(pending, func(op *operation) bool { return op.chart.isApplied(req.URL.Path) }) {
		return a.wait(req) // for it to go, or for a CRD to be served
	}
	req.Freshness = proxy.RecentOrUnlisted
	for _, op := range pending {
		// An upgrade skips the deletion of an object that seems to be absent, and a gateway may filter a list.
		if !op.isInstall {
			req.Freshness = proxy.Recent
		}
	}
	a.readAround(req.URL.Path)
	return a.send(req)
}

// readAround reads the objects that helm comes to after this one. That serves helm's own
// reads in an upgrade, and in every operation the read that the proxy makes before a write.
func (a *Adapter) readAround(objectPath string) {
	for _, op := range a.operations.all() {
		op.chart.readAround(objectPath)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, uninstalling := range a.uninstalls {
		uninstalling.readAround(objectPath)
	}
}

// beginUninstall passes on the write with which helm starts to uninstall a release. The answer names the objects that it will delete.
func (a *Adapter) beginUninstall(req proxy.Request, id releaseID) (*http.Response, error) {
	req.Header.Set("Accept", proxy.JSONType)
	resp, err := a.send(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	var stored record
	if body, _ := proxy.Peek(resp, kube.MaxReply); json.Unmarshal(body, &stored) == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.uninstalls[id] = newChart(a.next, req.WithContext(a.operations.running).Get(req.URL.Path), stored)
	}
	return resp, nil
}

// readAround looks both ways from an object, since an uninstall takes the kinds in an order of its own, which is mostly backwards.
func (c *chart) readAround(objectPath string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, found := c.index[objectPath]
	if !found {
		return
	}
	c.objects[i].reached = true
	for j := max(i-readAheadWindow, 0); j < min(i+1+readAheadWindow, len(c.objects)); j++ {
		object := &c.objects[j]
		if object.reached || time.Since(object.readAhead) <= proxy.MaxAge {
			continue
		}
		object.readAhead = time.Now()
		ahead := c.get.Get(object.path).AsReadAhead()
		go func() { _, _ = proxy.FetchRaw(c.next, ahead) }() // if it fails, the object is read when its turn comes
	}
}
