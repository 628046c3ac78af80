package helm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

const (
	// A heartbeat has stopped if it stays the same for this many reads. They are counted, and not the time,
	// because an outage of the cluster stops a live run's heartbeat too, and then counts as only one read.
	stoppedReads = 8
	readEvery    = 5 * time.Second
	stoppedAfter = stoppedReads * readEvery
)

// obstacles say why helm may refuse to work on a release. They are shown only if the run fails without having written to it.
type obstacles struct {
	mu        sync.Mutex
	byRelease map[releaseID]error
}

func (o *obstacles) set(id releaseID, obstacle error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byRelease[id] = obstacle
}

func (o *obstacles) all() []error {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := slices.DeleteFunc(slices.Collect(maps.Values(o.byRelease)), func(err error) bool { return err == nil })
	slices.SortFunc(all, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return all
}

// history answers a lookup. Before that, it marks the latest record as failed if the run that left it pending has stopped.
func (a *Adapter) history(req proxy.Request, id releaseID) (list []byte, found bool, err error) {
	list, err = a.records(req, id)
	records := recordsIn(list)
	if err != nil || a.isWorkingOn(id, records) {
		return list, len(records) > 0, err
	}
	if len(records) > 0 && a.options.Recover && hasHeartbeat(records[len(records)-1]) {
		a.recover(req, id, records[len(records)-1])
		list, err = a.records(req, id)
		records = recordsIn(list)
	}
	a.obstacles.set(id, obstacleIn(records, id, a.options.Recover))
	return list, len(records) > 0, err
}

// isWorkingOn also forgets an operation that the records show to be over, so that it does not stand in the next one's way.
func (a *Adapter) isWorkingOn(id releaseID, records []record) bool {
	op := a.operations.of(id)
	if op == nil {
		return false
	}
	if !slices.ContainsFunc(records, op.owns) {
		a.operations.set(id, nil)
		return false
	}
	overdue, _ := op.state()
	return !overdue
}

func hasHeartbeat(r record) bool {
	return isPending(r.status()) && strings.HasPrefix(r.Metadata.Annotations[heartbeatAnnotation], heartbeatFormat)
}

// recover returns as soon as the record changes, or cannot be read.
func (a *Adapter) recover(lookup proxy.Request, id releaseID, pending record) {
	a.tell(diagnose.Failure("%s. Watching its heartbeat for up to %s, to see if that run has stopped", describe(id, pending), stoppedAfter))
	client := recordClient{a.next, lookup.Get(lookup.URL.Path + "/" + pending.Metadata.Name)}
	for range stoppedReads {
		if !retry.Sleep(a.interrupted, readEvery) {
			return
		}
		now, err := client.read()
		if err != nil || now.Metadata.ResourceVersion != pending.Metadata.ResourceVersion {
			return
		}
		pending = now // which, unlike an item of a list, names its kind
	}
	if err := client.markFailed(pending, "The run that began this was killed, and a later one has marked it as failed"); err != nil {
		a.tell(diagnose.Failure("cannot mark the release %s as failed: %w", id, err))
		return
	}
	a.tell(diagnose.Failure("marked revision %d of the release %s as failed, because the run that began it has stopped",
		pending.revision(), id))
}

func describe(id releaseID, r record) string {
	age := duration.HumanDuration(max(time.Since(r.Metadata.CreationTimestamp.Time), 0))
	return fmt.Sprintf("the release %s has the status %.30s, in revision %d, which began %s ago", id, r.status(), r.revision(), age)
}

// obstacleIn returns nil if helm can work on a release that has these records. watched says that a heartbeat is known to be alive.
func obstacleIn(records []record, id releaseID, watched bool) error {
	if len(records) == 0 {
		return nil
	}
	latest := records[len(records)-1]
	wasDeployed := slices.ContainsFunc(records, func(r record) bool { return r.status() == "deployed" || r.status() == "superseded" })
	obstacle := diagnose.Failure("%s", describe(id, latest))
	undo := diagnose.Command("helm", "uninstall", id.name, "--namespace", id.namespace)
	if wasDeployed {
		undo = diagnose.Command("helm", "rollback", id.name, "--namespace", id.namespace)
	}
	switch {
	case hasHeartbeat(latest) && watched:
		return obstacle.Fix("Another run is working on it, since its heartbeat goes on. Apply again when that run has ended.")
	case hasHeartbeat(latest):
		return obstacle.Fix("If the run that began it has stopped, an apply through the provider or `kubemint run --proxy` recovers it.")
	case isPending(latest.status()):
		return obstacle.Fix("kubemint did not begin it, so someone may still be working on it. If nobody is, run this and apply again:\n%s", undo)
	case latest.status() == "failed" && !wasDeployed:
		return obstacle.Fix("Its first install failed, so helm refuses to install it again (\"cannot re-use a name\").\n"+
			"Set `upgrade_install = true` in its helm_release, which takes it over, or run: %s", undo)
	}
	return nil
}
