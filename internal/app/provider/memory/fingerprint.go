package memory

import (
	"context"
	"errors"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// identifyTimeout bounds one read of a cluster that has just answered, beyond any hold.
const identifyTimeout = 30 * time.Second

// ErrUnidentified is the failure of a cluster that has answered, but not said which it is.
var ErrUnidentified = errors.New("cannot tell which cluster this is")

// A Fingerprint tells one cluster from another. The zero value stands for any cluster.
type Fingerprint struct {
	Host string `json:"host"`
	// Key covers the address, the CA and the route.
	Key     string `json:"key"`
	Context string `json:"context,omitempty"`
	// UID is that of the namespace kube-system, if we may read it. It
	// survives a new address or CA, and a successor never shares it.
	UID string `json:"uid,omitempty"`
}

// Fingerprint returns that of the remembered cluster. m may be nil.
func (m *Memory) Fingerprint() Fingerprint {
	if !m.HasCluster() {
		return Fingerprint{}
	}
	return Fingerprint{Host: m.Host, Key: m.ClusterKey, Context: m.Context, UID: m.UID}
}

// Same reports whether found is the cluster that f stands for.
func (f Fingerprint) Same(found Fingerprint) bool {
	if f.UID != "" && found.UID != "" {
		return f.UID == found.UID
	}
	return f.Key == "" || f.Key == found.Key
}

// Address returns as much of a's fingerprint as is known without contact.
func Address(a *access.Access) Fingerprint {
	return Fingerprint{Host: a.Cluster.Server, Key: a.ClusterKey(), Context: a.Request().Pin.Context}
}

// Identify asks a's cluster which one it is, through a chain with this configuration. A failure
// is an error, since without the UID a successor at the same address would pass for expected.
func Identify(ctx context.Context, a *access.Access, config endpoint.Config, expected Fingerprint) (Fingerprint, error) {
	ctx, cancel := context.WithTimeout(ctx, config.Wait+identifyTimeout)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/api/v1/namespaces/kube-system", nil) // the URL is valid
	req = endpoint.Optional(req)
	namespace, err := endpoint.Fetch[metav1.PartialObjectMetadata](endpoint.New(config), req)
	if kube.Code(err) == http.StatusNotFound {
		// A new API server answers before it has made the namespace. A chain holds discovery until such a server has started.
		config.NewRights = true
		chain := endpoint.New(config)
		_, _ = endpoint.FetchRaw(chain, endpoint.Ask(req, endpoint.GroupsPath))
		namespace, err = endpoint.Fetch[metav1.PartialObjectMetadata](chain, req)
	}
	found := Address(a)
	found.UID = string(namespace.UID)
	// Many identities may not read it, and some control planes have none. Only one that has lost it is suspect.
	if code := kube.Code(err); err == nil || code == http.StatusForbidden || code == http.StatusNotFound && expected.UID == "" {
		return found, nil
	}
	return found, diagnose.Failure("%w, since reading the namespace kube-system failed: %w", ErrUnidentified, err).
		Fix("Try again when the cluster is healthy.")
}

// Verify fails unless a, which was opened from m's Request, still leads to the remembered cluster.
func (m *Memory) Verify(ctx context.Context, a *access.Access) error {
	err := a.Wait(ctx)
	if err != nil {
		return err
	}
	found, err := Identify(ctx, a, endpoint.ConfigFor(a), m.Fingerprint())
	if err == nil && !m.Fingerprint().Same(found) {
		return diagnose.Failure("the settings that the state remembers now lead to another cluster, at %s", found.Host).
			Fix("Plan the stack, which says how to go on.")
	}
	return err
}
