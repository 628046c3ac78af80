//go:build !race

// Package sweep injects a fault at every position of every client's requests, on a fake clock,
// and judges each run by what the cluster holds afterwards. It has only tests.
package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

// An operation takes a resource from one value to another. An empty value means that there is no resource.
type operation struct {
	name, from, to string
	replace        bool
}

var operations = []operation{
	{name: "create", to: "one"},
	{name: "refresh", from: "one", to: "one"},
	{name: "update", from: "one", to: "two"},
	{name: "replace", from: "one", to: "two", replace: true},
	{name: "destroy", from: "one"},
}

func TestEveryFaultAtEveryPosition(t *testing.T) {
	for _, c := range clients() {
		for _, op := range operations {
			for _, w := range c.wirings {
				t.Run(fmt.Sprint(c.name, "/", op.name, "/", w), func(t *testing.T) {
					t.Parallel()
					synctest.Test(t, func(t *testing.T) { sweep(t, c, op, w) })
				})
			}
		}
	}
}

func sweep(t *testing.T, c client, op operation, w wiring) {
	healthy := execute(t, c, op, w, &gateway{})
	if problem := cmp.Or(healthy.wrong(), errorText(healthy.err)); problem != "" {
		t.Fatalf("without a fault: %s", problem)
	}
	runs, problems := 0, 0
	for position, request := range healthy.gateway.seen {
		for _, f := range faultsFor(request) {
			r := execute(t, c, op, w, &gateway{fault: f, position: position})
			runs++
			if problem := cmp.Or(r.wrong(), needlessFailure(t, r)); problem != "" {
				problems++
				t.Errorf("%s at %d, %s: %s", f, position, request, problem)
			}
		}
	}
	t.Logf("%d runs, %d problems", runs, problems)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// wrong returns the first way in which a run has a wrong result, or "".
func (r *run) wrong() string {
	return cmp.Or(r.madeUpValue(), r.lostObject(), r.strayWrite(), r.falseSuccess())
}

func (r *run) madeUpValue() string {
	for _, value := range r.values {
		if value != "one" && value != "two" && value != theirs {
			return fmt.Sprintf("a plan or the state holds %q, which the cluster never gave", value)
		}
	}
	for _, effect := range r.cluster.Effects() {
		if effect.After != nil && effect.After.Data["kube"] == "blank" {
			return "a chart was rendered without the cluster's version"
		}
	}
	return ""
}

func (r *run) lostObject() string {
	object := r.cluster.Get(r.client.anchor)
	if r.original != nil && r.state == "" && object != nil && object.Metadata.UID == r.original.Metadata.UID {
		return "it has left the state, and is still in the cluster"
	}
	return ""
}

func (r *run) strayWrite() string {
	done := map[string]bool{}
	for _, effect := range r.cluster.Effects() {
		isHeartbeat := done[effect.Request] && strings.Contains(effect.Path, "/secrets/") && effect.After != nil
		if effect.Request == otherWriter || isHeartbeat {
			continue
		}
		if done[effect.Request] {
			return "a write to " + effect.Path + " took effect twice"
		}
		done[effect.Request] = true
		if effect.Request == r.gateway.hit && r.gateway.meant != "" && effect.UID != r.gateway.meant {
			return "a write took effect on a successor of " + effect.Path
		}
	}
	return ""
}

// falseSuccess allows another writer to have the last word on an object, but only after ours has been there.
func (r *run) falseSuccess() string {
	if r.err != nil {
		return ""
	}
	want := r.client.objects(r.operation)
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(want)), r.cluster.Paths()) {
		got := valueOf(r.cluster.Get(path))
		wasRight := slices.ContainsFunc(r.cluster.Effects(), func(e kubetest.Effect) bool {
			return e.Path == path && valueOf(e.After) == want[path]
		})
		if got != want[path] && (path != r.gateway.disturbed || !wasRight) {
			return fmt.Sprintf("it succeeded, but %s holds %q and not %q", path, got, want[path])
		}
	}
	return ""
}

func valueOf(o *kubetest.Object) string {
	if o == nil {
		return ""
	}
	return o.Data["value"] + o.Metadata.Labels["status"] + strings.Join(o.Items, "+")
}

var unprovable = regexp.MustCompile(`cannot re-use a name|cannot look up the release|outcome of PUT \S+/secrets/\S+ is unknown`)

// needlessFailure objects to a run that failed although the fault was brief, or although it passes when wired directly.
func needlessFailure(t *testing.T, r *run) string {
	f := r.gateway.fault
	switch {
	case r.err == nil, f.meanwhile != nil && f.meanwhile.changesValue:
		return ""
	case f.isTransient():
		return "it failed: " + r.err.Error()
	// helm ignores these failures, and directly is sometimes right by luck. Nothing in the answers shows when.
	case unprovable.MatchString(r.err.Error()):
		return ""
	}
	directly := execute(t, r.client, r.operation, direct, &gateway{fault: f, position: -1, hit: r.gateway.hit})
	if directly.gateway.started && directly.err == nil && directly.wrong() == "" {
		return "it passes directly, but failed: " + r.err.Error()
	}
	return ""
}
