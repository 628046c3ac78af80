package incluster

import (
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/environ"
)

func TestAPodsMount(t *testing.T) {
	dir := t.TempDir()
	kind := mount(dir).kind()
	if _, err := kind.Open(source.Input{}); err == nil {
		t.Error("an empty mount gave an identity")
	}
	files := fstest.MapFS{"token": {Data: []byte("t\n")}, "ca.crt": {Data: []byte("ca\n")}, "namespace": {Data: []byte("apps")}}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	vars := environ.Vars{"KUBERNETES_SERVICE_HOST=::1", "KUBERNETES_SERVICE_PORT=6443"}
	cluster, namespace, err := kind.Cluster(environ.Environment{Vars: vars})
	if err != nil || cluster.Server != "https://[::1]:6443" || string(cluster.CA) != "ca\n" || namespace != "apps" {
		t.Errorf("got %+v, %q, %v", cluster, namespace, err)
	}
	id, err := kind.Open(source.Input{})
	if err != nil {
		t.Fatal(err)
	}
	// The kubelet rotates the file.
	c, err := id.Source.Credential(t.Context())
	if err != nil || c.Token != "t" || c.RenewAt.IsZero() || time.Until(c.RenewAt) > time.Minute {
		t.Errorf("token %q, renewal at %v, error %v", c.Token, c.RenewAt, err)
	}
	if err := os.WriteFile(dir+"/token", []byte("rotated"), 0o600); err != nil {
		t.Fatal(err)
	}
	next, err := kind.Open(source.Input{})
	if err != nil || next.Key().String() == id.Key().String() || next.Key().Settings() != id.Key().Settings() {
		t.Errorf("rotation must change the key, and not its settings: %v", err)
	}
}
