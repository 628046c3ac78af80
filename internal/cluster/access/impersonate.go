package access

import (
	"cmp"
	"encoding/json"

	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
)

var (
	asKey       = spec.Key{Name: "as", Type: spec.Text, Help: "User to act as, if the source's identity may impersonate"}
	asGroupsKey = spec.Key{Name: "as_groups", Type: spec.List, Flag: "as-group", Help: "That user's groups"}
	asUIDKey    = spec.Key{Name: "as_uid", Type: spec.Text, Help: "That user's UID"}
	ignoreAsKey = spec.Key{Name: "ignore_as", Type: spec.Bool,
		Help: "Do not act as the user in the kubeconfig's `as` field, when other keys name the identity"}
)

// impersonation returns whom l's source acts as. As in kubectl, each key replaces one of the kubeconfig's fields.
func (l layer) impersonation() (as kube.Impersonation, err error) {
	s := l.request.Spec
	if user := l.cluster.User; user != nil && l.kind.Name == kubeuser.Kind.Name {
		as = kube.Impersonation{
			UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups, Extra: user.ImpersonateUserExtra,
		}
	}
	as.UserName, as.UID = cmp.Or(s.Get(asKey), as.UserName), cmp.Or(s.Get(asUIDKey), as.UID)
	if s.Has(asGroupsKey) {
		as.Groups = s.List(asGroupsKey)
	}
	// Only at the first reading: renewals and recipes are pinned.
	user, first := l.cluster.User, l.request.Pin.Server == ""
	if user != nil && user.Impersonate != "" && as.UserName == "" && first && !s.Bool(ignoreAsKey) {
		return as, diagnose.Usage("the kubeconfig's user impersonates %.100q, and source %s would replace that user",
			user.Impersonate, l.kind.Name).
			Fix("To go on impersonating, set {as} to that name. To act as the source's own identity, set {ignore_as}.")
	}
	if as.UserName == "" && len(as.UID)+len(as.Groups)+len(as.Extra) > 0 {
		return as, diagnose.Usage("groups or a UID to impersonate are given without a user").Fix("Set {as}, or remove them.")
	}
	return as, nil
}

// clientImpersonation is what l leaves to its client. Where l narrows, the request
// for the narrower credential is the one that impersonates, and nothing is left.
func (l layer) clientImpersonation() kube.Impersonation {
	if narrow.Asked(l.request.Spec) {
		return kube.Impersonation{}
	}
	return l.as
}

// ImpersonationID names an impersonation in a recipe. It is empty for none.
func ImpersonationID(as kube.Impersonation) string {
	if as.UserName == "" {
		return ""
	}
	data, _ := json.Marshal([]map[string][]string{{"user": {as.UserName, as.UID}, "groups": as.Groups}, as.Extra}) // strings cannot fail
	return text.Digest(string(data))[:16]
}

// CheckCarried fails unless a credential may be handed out for an identity that acts as another user:
// alone, it would be the more powerful one. carried is the ImpersonationID that the client is known to send.
func CheckCarried(as kube.Impersonation, carried string) error {
	switch {
	case carried == ImpersonationID(as):
		return nil
	case carried != "":
		return diagnose.Failure("the kubeconfig's user no longer impersonates as it did when this recipe was made").
			Fix("Write the kubeconfig again.")
	}
	return diagnose.Usage("this identity impersonates %.100q ({as}), which a credential cannot carry", as.UserName).
		Fix("Use an endpoint, which can: the provider's kubemint_endpoint, `kubemint run --proxy` or `kubemint proxy`.\n" +
			"A kubeconfig that kubemint writes carries it too.")
}
