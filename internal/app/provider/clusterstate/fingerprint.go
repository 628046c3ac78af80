package clusterstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// identifyTimeout bounds one read of a cluster that has just answered, beyond any retries.
const identifyTimeout = 30 * time.Second

// ErrUnidentified is the failure of a cluster that has answered, but not said which it is.
var ErrUnidentified = errors.New("cannot tell which cluster this is")

// A Fingerprint tells one cluster from another. The zero value stands for any cluster.
type Fingerprint struct {
	Host string `json:"host"`
	// Key covers the address, the CA and the route.
	Key     string `json:"key"`
	Context string `json:"context,omitempty"`
	Evidence
}

// Evidence tells apart the clusters behind a gateway, which can share one address and CA.
type Evidence struct {
	// UID is that of the namespace kube-system, if we may read it. It
	// survives a new address or CA, and a successor never shares it.
	UID string `json:"uid,omitempty"`
	// NamespaceUID is that of Namespace, the settings' own. A tenant may often read no other.
	Namespace    string `json:"namespace,omitempty"`
	NamespaceUID string `json:"namespace_uid,omitempty"`
	// Plugin stands for the exec plugin's arguments, by which some gateways choose the cluster.
	Plugin string `json:"plugin,omitempty"`
}

// Fingerprint returns that of the recorded cluster. st may be nil.
func (st *State) Fingerprint() Fingerprint {
	if !st.HasCluster() {
		return Fingerprint{}
	}
	return Fingerprint{Host: st.Host, Key: st.ClusterKey, Context: st.Context, Evidence: st.Evidence}
}

// Same reports whether found is the cluster that f stands for.
func (f Fingerprint) Same(found Fingerprint) bool { return f.Difference(found) == "" }

// Difference says, as a clause, why found is not the cluster that f stands for. It is empty if it is that cluster.
func (f Fingerprint) Difference(found Fingerprint) string {
	namespace, want, got := f.uidsToCompare(found)
	differ := func(a, b string) bool { return a != b && a != "" && b != "" }
	switch {
	case differ(want, got):
		return fmt.Sprintf("its namespace %s has the UID %s, and not %s", namespace, got, want)
	case namespace != "", f.Key == "":
		return ""
	case f.Host != found.Host:
		return "its address differs, " + noUID
	case f.Key != found.Key:
		return "its CA, or the route to it, differs, " + noUID
	case differ(f.Context, found.Context):
		return fmt.Sprintf("the context is %q and not %q, %s", found.Context, f.Context, noUID)
	case differ(f.Plugin, found.Plugin):
		return "the plugin's arguments differ, " + noUID
	}
	return ""
}

const noUID = "and there is no namespace whose UID could be read both times"

// uidsToCompare returns the namespace whose UID both have, or "".
func (f Fingerprint) uidsToCompare(found Fingerprint) (namespace, want, got string) {
	switch {
	case f.UID != "" && found.UID != "":
		return metav1.NamespaceSystem, f.UID, found.UID
	case f.Namespace != "" && f.Namespace == found.Namespace:
		return f.Namespace, f.NamespaceUID, found.NamespaceUID
	}
	return "", "", ""
}

// Compared reports whether f and found have the UID of one namespace, which decides whether they are one cluster.
func (f Fingerprint) Compared(found Fingerprint) bool {
	namespace, _, _ := f.uidsToCompare(found)
	return namespace != ""
}

// Unconfirmed returns a warning if f has a UID, and found, which otherwise agrees with it, has none to compare.
func (f Fingerprint) Unconfirmed(found Fingerprint) error {
	if f.UID+f.NamespaceUID == "" || f.Compared(found) {
		return nil
	}
	return diagnose.Failure("the state records the UID of the namespace %s, which this identity cannot read. So only the address, "+
		"the CA, the context and the plugin's arguments show that this is the same cluster", cmp.Or(f.Namespace, metav1.NamespaceSystem)).
		Fix(UIDRemedy)
}

// UIDRemedy lets an identity prove which cluster it is on.
const UIDRemedy = "To have the cluster known by its UID, let each identity get the namespace kube-system, " +
	"or set `namespace` to one that they may all get, and apply."

// Keeping returns f with the UIDs of earlier, the same cluster, that f's identity could not read. Another identity may.
func (f Fingerprint) Keeping(earlier Fingerprint) Fingerprint {
	if f.UID != "" || !earlier.Same(f) {
		return f
	}
	f.UID = earlier.UID
	if f.Namespace == "" {
		f.Namespace, f.NamespaceUID = earlier.Namespace, earlier.NamespaceUID
	}
	return f
}

// Address returns as much of a's fingerprint as is known without contact.
func Address(a *access.Access) Fingerprint {
	f := Fingerprint{Host: a.Cluster.Server, Key: a.ClusterKey(), Context: a.Request().Pin.Context}
	if p := a.Plugin(); p.Name != "" {
		f.Plugin = argumentsDigest(p)
	}
	return f
}

// argumentsDigest leaves out what is known to choose only the account, or looks like a secret, since those differ on one cluster.
// Other arguments may be secret too, so it has 16 bits: enough to notice a change, and too few to confirm a guess.
func argumentsDigest(p plugin.Command) string {
	arguments := redact.Scrub(spec.JSON(p.Args), redact.Args(p.Args)...)
	if cluster, harmless := harmlessArguments(p); harmless {
		arguments = cluster["cluster_name"]
	}
	return text.Digest(arguments)[:4]
}

// Identify asks a's cluster which one it is, through a proxy with this configuration. A failure
// is an error, since without the UID a successor at the same address would pass for expected.
func Identify(ctx context.Context, a *access.Access, config proxy.Config, expected Fingerprint) (Fingerprint, error) {
	ctx, cancel := context.WithTimeout(ctx, config.Wait+identifyTimeout)
	defer cancel()
	req := proxy.NewGet(ctx, "/api/v1/namespaces/kube-system").AsOptional()
	namespace, err := proxy.Fetch[metav1.PartialObjectMetadata](proxy.New(config), req)
	if kube.Code(err) == http.StatusNotFound {
		// A new API server answers before it has made the namespace. A proxy retries discovery until such a server has started.
		config.NewRights = true
		patient := proxy.New(config)
		_, _ = proxy.FetchRaw(patient, req.Get(proxy.GroupsPath))
		namespace, err = proxy.Fetch[metav1.PartialObjectMetadata](patient, req)
	}
	found := Address(a)
	found.UID = string(namespace.UID)
	// Many identities may not read it, and some control planes have none. Only one that has lost it is suspect.
	if code := kube.Code(err); err != nil && code != http.StatusForbidden && (code != http.StatusNotFound || expected.UID != "") {
		return found, errUnidentified(metav1.NamespaceSystem, err)
	}
	for _, name := range namespacesToRead(a, expected, found) {
		req = req.Get("/api/v1/namespaces/" + url.PathEscape(name)).AsOptional()
		namespace, err = proxy.Fetch[metav1.PartialObjectMetadata](proxy.New(config), req)
		if code := kube.Code(err); err != nil && code != http.StatusForbidden && code != http.StatusNotFound {
			return found, errUnidentified(name, err)
		}
		if namespace.UID != "" {
			found.Namespace, found.NamespaceUID = name, string(namespace.UID)
			break
		}
	}
	return found, nil
}

// namespacesToRead returns those whose UID may stand for the cluster where that of kube-system cannot, the best first.
func namespacesToRead(a *access.Access, expected, found Fingerprint) (names []string) {
	if expected.Namespace != "" && !expected.Compared(found) {
		names = append(names, expected.Namespace)
	}
	// An administrator records it too, for the tenant who plans next. Few tenants live in the default namespace.
	if found.UID == "" || a.Namespace != metav1.NamespaceDefault {
		names = append(names, a.Namespace)
	}
	return slices.Compact(names)
}

func errUnidentified(namespace string, cause error) error {
	return diagnose.Failure("%w, since reading the namespace %s failed: %w", ErrUnidentified, namespace, cause).
		Fix("Try again when the cluster is healthy.")
}

// Verify fails unless a leads to the recorded cluster.
func (st *State) Verify(ctx context.Context, a *access.Access) error {
	err := a.Wait(ctx)
	if err != nil {
		return err
	}
	found, err := Identify(ctx, a, endpoint.ConfigFor(a), st.Fingerprint())
	if err != nil {
		return err
	}
	if difference := st.Fingerprint().Difference(found); difference != "" {
		return diagnose.Failure("the stack's settings now lead to another cluster, at %s: %s", found.Host, difference).
			Fix("Plan the stack, which says how to go on.")
	}
	if doubt := st.Fingerprint().Unconfirmed(found); doubt != nil {
		a.Request().Warn(doubt)
	}
	return nil
}
