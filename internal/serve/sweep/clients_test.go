//go:build !race

package sweep

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const (
	configMaps = "/api/v1/namespaces/apps/configmaps"
	widgets    = "/apis/example.com/v1/namespaces/apps/widgets"
	sdk        = "HashiCorp/1.0 Terraform/1.15.5"
	anonymous  = "Go-http-client/1.1"
)

// A client is one type of resource. It sends the requests that the API server's audit log shows for the real
// provider, less repeats of discovery, and treats their failures as that provider's source does.
type client struct {
	name    string
	wirings []wiring
	// anchor is the path of the object that the resource in the state stands for.
	anchor string
	// objects returns the value of each object after an operation.
	objects func(operation) map[string]string

	read           func(*process) (value string, found bool, err error)
	plan, remove   func(*process) error
	create, update func(p *process, value string) error
}

func clients() []client {
	return []client{
		helmRelease{name: "helm 3.1"}.client(),
		helmRelease{name: "helm 3.1 with upgrade_install", upgradeInstall: true}.client(),
		helmRelease{name: "helm 2.17", reportsLookups: true}.client(),
		typedResource(), kubernetesManifest(), kubectlManifest(),
	}
}

// single is a resource that is one object.
func single(name, path, userAgent string) client {
	return client{
		name: name, wirings: []wiring{provider}, anchor: path,
		objects: func(op operation) map[string]string { return map[string]string{path: op.to} },
		read: func(p *process) (string, bool, error) {
			data, err := p.send(userAgent, get(path))
			return decode[kubetest.Object](data).Data["value"], err == nil, unlessNotFound(err)
		},
		remove: func(p *process) error {
			return unlessNotFound(p.all(userAgent, rawRequest{http.MethodDelete, path, "{}"}))
		},
	}
}

// typedResource is one like kubernetes_role_v1. Its update appends to a list, which shows if it is done twice.
func typedResource() client {
	const path = configMaps + "/typed"
	c := single("kubernetes_config_map_v1", path, sdk)
	c.objects = func(op operation) map[string]string {
		if op.name == "update" {
			return map[string]string{path: op.to + "added"}
		}
		return map[string]string{path: op.to}
	}
	c.create = func(p *process, value string) error {
		return p.all(sdk, rawRequest{http.MethodPost, configMaps, object("typed", value)}, get(path))
	}
	c.update = func(p *process, value string) error {
		patch := fmt.Sprintf(`[{"op": "add", "path": "/data/value", "value": %q}, {"op": "add", "path": "/list", "value": ["added"]}]`, value)
		return p.all(sdk, rawRequest{http.MethodPatch, path, patch}, get(path))
	}
	return c
}

func kubernetesManifest() client {
	const path, userAgent = widgets + "/manifest", "terraform-provider-kubernetes/v0.0.0"
	c := single("kubernetes_manifest", path, userAgent)
	c.plan = func(p *process) error {
		return p.all(userAgent, get("/api?timeout=32s"), get("/apis?timeout=32s"), get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions"))
	}
	c.update = func(p *process, value string) error {
		return p.all(userAgent, rawRequest{http.MethodPatch, path + "?fieldManager=Terraform&force=false", object("manifest", value)})
	}
	c.create = func(p *process, value string) error {
		if _, found, err := c.read(p); found || err != nil {
			return errors.Join(errors.New("cannot create a resource that may exist"), err)
		}
		return c.update(p, value)
	}
	return c
}

// kubectlManifest has the older form of discovery. It ignores the failure of a group, and drops an object whose kind it cannot find.
func kubectlManifest() client {
	const path = widgets + "/kubectl"
	c := single("kubectl_manifest", path, sdk)
	findKind := func(p *process) (bool, error) {
		for range 2 {
			if err := p.all(sdk, get("/api?timeout=32s"), get("/apis?timeout=32s")); err != nil {
				return false, err
			}
			if resources, _ := p.send(sdk, get("/apis/example.com/v1?timeout=32s")); strings.Contains(string(resources), "widgets") {
				return true, nil
			}
		}
		return false, nil
	}
	readObject := c.read
	c.read = func(p *process) (string, bool, error) {
		if found, err := findKind(p); !found {
			return "", false, err
		}
		return readObject(p)
	}
	c.update = func(p *process, value string) error {
		_, found, err := readObject(p)
		if err != nil {
			return err
		}
		write := rawRequest{http.MethodPost, widgets, object("kubectl", value)}
		if found {
			write = rawRequest{http.MethodPatch, path, object("kubectl", value)}
		}
		return p.all(sdk, write, get(path))
	}
	c.create = c.update
	return c
}
