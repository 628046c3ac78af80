package session

import (
	"errors"
	"io/fs"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// GoneVar is cluster_gone for one run.
const GoneVar = "KUBEMINT_CLUSTER_GONE"

const (
	afterRemedy   = "If this apply creates the cluster or our access to it, give the provider a computed value of that resource as `after`."
	aliasRemedy   = "With several kubemint provider blocks, give this resource the one that its ref is from, with `provider =`."
	refreshRemedy = "Run this again without -refresh=false."
	targetRemedy  = "To go on, apply the change to the cluster first, with -target, and then plan again."
)

func goneRemedy(id string) string {
	return "If the recorded cluster is gone or is being replaced, run this once with " + GoneVar + "=" + id + "."
}

func bothWaysOn(id string) string {
	return goneRemedy(id) + " Its objects then leave the state, and an apply creates them in the new one.\n" +
		"If its objects have been moved to the new one, remove kubemint_cluster with `state rm`, and apply."
}

// errOtherCluster returns the failure for settings that do not lead to st's cluster.
func errOtherCluster(st *clusterstate.State) func(clusterstate.Fingerprint) error {
	return func(found clusterstate.Fingerprint) error {
		return errAnother("the state records", st.Fingerprint(), found).
			Fix("If that is a mistake, put the settings or the kubeconfig's context back.\n%s", bothWaysOn(st.ID))
	}
}

var errMismatch = errors.New("the settings now lead to another")

// errAnother says how found differs from the expected cluster. who is the start of the sentence.
func errAnother(who string, expected, found clusterstate.Fingerprint) *diagnose.Error {
	place := "at " + found.Host
	if found.Host == expected.Host {
		place = "at the same address"
	}
	difference := diagnose.Failure("%s", expected.Difference(found))
	if !expected.Compared(found) {
		difference = difference.Fix("If it is the same cluster, use the earlier settings once more. %s", clusterstate.UIDRemedy)
	}
	return diagnose.Failure("%s the cluster at %s, but %w, %s: %w. Nothing has been done to that one",
		who, expected.Host, errMismatch, place, difference)
}

// errSilent returns the failure for a cluster of st's that gives no answer.
func errSilent(st *clusterstate.State) func(error) error {
	return func(cause error) error {
		if !notAnswering(cause) {
			return cause
		}
		return diagnose.Failure("%w", withNetworkRemedy(cause)).Fix("%s", goneRemedy(st.ID))
	}
}

// errUnreadable returns the failure of a plan that has unknown settings and cannot read st's cluster.
func errUnreadable(st *clusterstate.State) func(error) error {
	return func(cause error) error {
		remedy := targetRemedy
		if errors.Is(cause, clusterstate.ErrWithheld) {
			remedy += "\nSo that later changes need no such step, set remember_secrets = true in that second apply."
		}
		return diagnose.Failure("the provider's settings are unknown, so this plan must read the recorded cluster at %s: %w",
			st.Host, withNetworkRemedy(cause)).Fix("%s\n%s", remedy, goneRemedy(st.ID))
	}
}

// withNetworkRemedy is for a cluster that has answered before, and so is more often out of reach than gone.
func withNetworkRemedy(cause error) error {
	if !kube.Unreachable(cause) || diagnose.Explain(cause).Remedy != "" {
		return cause
	}
	return diagnose.Failure("%w", cause).Fix("Check this machine's network first. A private cluster needs its VPN, or {proxy_url}.")
}

// withFileRemedy is for a failure to open settings, whose kubeconfig may be one that the apply writes.
func withFileRemedy(settings spec.Spec, err error) error {
	if !errors.Is(err, fs.ErrNotExist) || !settings.Has(access.PathKey) {
		return err
	}
	return diagnose.Failure("%w", err).
		Fix("If a local_file of this configuration writes that file, pass its content as kubeconfig, in place of config_path and after.")
}

// errUnopened is for settings that a deleted cluster has broken, as it does a lookup by name.
func errUnopened(st *clusterstate.State, cause error) error {
	return diagnose.Failure("%w", cause).
		Fix("If the recorded cluster is gone, take the cluster's settings out of the provider block, and run this once with %s=%s.",
			GoneVar, st.ID)
}

func errStillAlive(id, host string) error {
	return diagnose.Failure("the cluster %s was declared gone, but it is alive at %s. No object in it has been touched", id, host).
		Fix("Unset %s and cluster_gone. If this was an apply, the cluster's objects have left the state. Get them back from the state as "+
			"it was before: `state push -force terraform.tfstate.backup` for a local state, or else your backend's previous version.", GoneVar)
}

func errNotRefreshed() error {
	return diagnose.Usage("the recorded cluster has been declared gone, but only a refresh takes its objects out of the state").
		Fix(refreshRemedy)
}

func errGone() error {
	return errors.New("this cluster has been declared gone, so it can be read as empty and nothing else")
}

func errEmpty() error {
	return diagnose.Failure("the kubemint provider's settings name no cluster").
		Fix("Set host, kubeconfig, config_path or cluster_name. If the cluster is turned off, turn this resource off too.")
}

func errUnknown() error {
	return diagnose.Failure("the kubemint provider's settings are unknown, and the state records no cluster").
		Fix("Use depends_on to defer this step until apply, or first apply the cluster with -target.")
}

func warnGone(st *clusterstate.State) Warning {
	return Warning{"The cluster counts as empty",
		diagnose.Failure("%s, at %s, has been declared gone. Its objects leave the state without being deleted.", st.ID, st.Host)}
}

func warnNotGone(st *clusterstate.State, found clusterstate.Fingerprint) Warning {
	return Warning{"The cluster is not gone",
		diagnose.Failure("%s has been declared gone, but it answers at %s, so this plan reads it.", st.ID, found.Host).
			Fix("Unset %s and cluster_gone.", GoneVar)}
}
