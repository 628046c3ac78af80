package session

import (
	"testing"

	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/hop/hoptest"
)

func TestTheStateHoldsEveryEmptyRunnerToTheBastionsFirstKey(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	address := c.Listener.Addr().String()
	bastion := hoptest.New(t, map[string]string{address: address}).Start()
	emptyRunner := func() Settings {
		settings := c.settings(t)
		settings.Spec = settings.Spec.With(bastion.Spec()).With(spec.Spec{"ssh_accept_new": "true"})
		delete(settings.Spec, "ssh_host_key")
		settings.Env.Vars = append(settings.Env.Vars, "HOME="+t.TempDir())
		return settings
	}
	st := save(t, emptyRunner())
	saved := plan(t, emptyRunner(), st)
	_ = answers(t, saved.Session, saved.ref, open)

	bastion.Stop()
	bastion.HostKey = hoptest.NewKey(t)
	bastion.Start()
	p := plan(t, emptyRunner(), st)
	fails(t, answers(t, p.Session, p.ref, closed), "has changed")
	_, _, err := saved.apply(t, emptyRunner())
	fails(t, err, "has changed")
}
