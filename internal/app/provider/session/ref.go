package session

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	refFormat    = 1
	probeTimeout = 30 * time.Second
)

// A Mode says what a plan reads.
type Mode string

// The modes.
const (
	Live       Mode = "live"       // the cluster that the known settings name
	Remembered Mode = "remembered" // the cluster in the state, read-only
	StandIn    Mode = "stand-in"   // schemas alone
	Gone       Mode = "gone"       // schemas, and no objects
)

// A ref is what a plan saw. The engine carries it to the apply, inside the saved plan.
type ref struct {
	Format         int         `json:"format"`
	Mode           Mode        `json:"mode"`
	ID             string      `json:"id,omitempty"`
	Cluster        fingerprint `json:"cluster,omitzero"`
	KubeconfigPath string      `json:"kubeconfig_path,omitempty"`
	// Document is set if the apply may create or upgrade the cluster, and so change the built-in kinds.
	Document []byte `json:"document,omitempty"`
}

func (r ref) String() string {
	data, _ := json.Marshal(r) // strings always encode
	return string(data)
}

func parseRef(text string) (ref, error) {
	var r ref
	if json.Unmarshal([]byte(text), &r) != nil || r.Format != refFormat {
		return r, diagnose.Usage("cluster is not a ref that this version of the provider wrote").
			Fix("Pass the `ref` output of modules/cluster-state.")
	}
	return r, nil
}

// A fingerprint tells one cluster from another.
type fingerprint struct {
	Host    string `json:"host"`
	Key     string `json:"key"`
	Context string `json:"context,omitempty"`
	// UID is that of the namespace kube-system, if we may read it. It
	// survives a new address or CA, and a successor never shares it.
	UID string `json:"uid,omitempty"`
}

func (f fingerprint) sameCluster(other fingerprint) bool {
	if f.UID != "" && other.UID != "" {
		return f.UID == other.UID
	}
	return f.Key == other.Key
}

// fingerprintOf asks the cluster for its UID if contact is set. A failure is
// an error, since without the UID a successor at the same address would pass.
func (s *Session) fingerprintOf(ctx context.Context, a *access.Access, contact bool) (fingerprint, error) {
	f := fingerprint{Host: a.Cluster.Server, Key: a.ClusterKey(), Context: a.Request().Pin.Context}
	if !contact {
		return f, nil
	}
	giveUp := time.Now().Add(s.briefWait())
	again := func(err error) bool {
		// A starting API server answers before it has made the namespace.
		return (kube.Transient(err) || kube.Code(err) == http.StatusNotFound) && time.Now().Before(giveUp)
	}
	err := retry.Do(ctx, again, func() error {
		namespace, err := fetch[metav1.PartialObjectMetadata](ctx, a, "/api/v1/namespaces/kube-system")
		f.UID = string(namespace.UID)
		return err
	})
	if err == nil || kube.Code(err) == http.StatusForbidden { // many identities may not read it
		return f, nil
	}
	return f, diagnose.Failure("cannot tell which cluster this is, since reading the namespace kube-system failed: %w", err).
		Fix("Try again when the cluster is healthy.")
}

func fetch[T any](ctx context.Context, a *access.Access, path string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return kube.Get[T](ctx, a.Client(), path)
}
