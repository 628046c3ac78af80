//go:build !race

package sweep

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const (
	helmProvider = "terraform-provider-helm/v0.0.0"
	secrets      = "/api/v1/namespaces/apps/secrets"
	ofHelm       = "?fieldManager=terraform-provider-helm"
)

// helmRelease is a helm_release. Its chart has the ConfigMaps "app" and "only-VALUE", and the value for its version.
type helmRelease struct {
	name           string
	upgradeInstall bool
	// reportsLookups is set for version 2, which reports a failed lookup, and makes only one before an uninstall.
	reportsLookups bool
}

type release struct {
	Version int                     `json:"version"`
	Info    struct{ Status string } `json:"info"`
	Chart   struct {
		Metadata struct{ Version string }
	} `json:"chart"`
	Manifest string `json:"manifest"`
}

var errNoRelease = errors.New("release: not found")

func recordPath(revision int) string {
	return fmt.Sprint(secrets, "/sh.helm.release.v1.app.v", revision)
}

func (r release) record(status string) string {
	r.Info.Status = status
	r.Manifest = ""
	for _, name := range r.objects() {
		r.Manifest += "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n"
	}
	data := compressed(r)
	return fmt.Sprintf(`{"type": "helm", "metadata": {"name": "sh.helm.release.v1.app.v%d",
		"labels": {"owner": "helm", "name": "app", "status": %q}},
		"data": {"release": %q}}`, r.Version, status, base64.StdEncoding.EncodeToString(base64.StdEncoding.AppendEncode(nil, data)))
}

// compressors saves the sweep most of its time, since a new one takes a megabyte.
var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.HuffmanOnly)
	return writer
}}

func compressed(r release) []byte {
	var data bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&data)
	_ = json.NewEncoder(writer).Encode(r)
	_ = writer.Close()
	return data.Bytes()
}

func (r release) objects() []string {
	if r.Chart.Metadata.Version == "" {
		return nil
	}
	return []string{"app", "only-" + r.Chart.Metadata.Version}
}

func (h helmRelease) client() client {
	c := client{
		name: h.name, wirings: []wiring{provider, runProxy}, anchor: recordPath(1),
		read: h.read, create: h.create, update: h.upgrade, remove: h.uninstall,
	}
	c.objects = func(op operation) map[string]string {
		if op.to == "" {
			return nil
		}
		objects := map[string]string{configMaps + "/app": op.to, configMaps + "/only-" + op.to: op.to, recordPath(1): "deployed"}
		if op.name == "update" {
			objects[recordPath(1)], objects[recordPath(2)] = "superseded", "deployed"
		}
		return objects
	}
	if h.upgradeInstall {
		c.plan = func(p *process) error {
			_, err := h.installedVersion(p)
			return err
		}
	}
	return c
}

func (helmRelease) query(p *process, selector string) (releases []release, err error) {
	data, err := p.send(helmProvider, get(secrets+"?labelSelector=name%3Dapp,owner%3Dhelm"+selector))
	for _, item := range decode[struct{ Items []kubetest.Object }](data).Items {
		once, _ := base64.StdEncoding.DecodeString(item.Data["release"])
		twice, _ := base64.StdEncoding.DecodeString(string(once))
		if reader, err := gzip.NewReader(bytes.NewReader(twice)); err == nil {
			twice, _ = io.ReadAll(reader)
		}
		releases = append(releases, decode[release](twice))
	}
	if err == nil && len(releases) == 0 {
		return nil, errNoRelease
	}
	return releases, err
}

func (h helmRelease) history(p *process) ([]release, error) {
	if err := p.all(helmProvider, get("/version")); err != nil {
		return nil, err
	}
	return h.query(p, "")
}

func (h helmRelease) exists(p *process) (bool, error) {
	_, err := h.history(p)
	if !h.reportsLookups || errors.Is(err, errNoRelease) {
		return err == nil, nil
	}
	return err == nil, err
}

func (h helmRelease) installedVersion(p *process) (string, error) {
	releases, err := h.history(p)
	if err != nil && strings.Contains(err.Error(), "not found") {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return releases[0].Chart.Metadata.Version, nil
}

func (h helmRelease) read(p *process) (string, bool, error) {
	if exists, err := h.exists(p); !exists {
		return "", false, err
	}
	releases, err := h.history(p)
	if err != nil {
		return "", false, err
	}
	return releases[len(releases)-1].Chart.Metadata.Version, true, nil
}

// render returns the chart's objects by name.
func (helmRelease) render(p *process, value string) (release, func(name string) string, error) {
	var r release
	r.Chart.Metadata.Version = value
	version, err := p.send(helmProvider, get("/version?timeout=32s"))
	if err != nil {
		return r, nil, err
	}
	kube := cmp.Or(decode[struct{ GitVersion string }](version).GitVersion, "blank")
	manifest := func(name string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q}, "data": {"value": %q, "kube": %q}}`, name, value, kube)
	}
	// Once for .Capabilities, and again to find an object's URL.
	return r, manifest, p.all(helmProvider, get("/api?timeout=32s"), get("/apis?timeout=32s"), get("/apis?timeout=32s"))
}

func (h helmRelease) create(p *process, value string) error {
	if h.upgradeInstall {
		installed, err := h.installedVersion(p)
		if err != nil {
			return err
		}
		if installed != "" {
			return h.upgrade(p, value)
		}
	}
	if err := p.all(helmProvider, get("/version")); err != nil {
		return err
	}
	if _, err := h.query(p, ""); err == nil {
		return errors.New("cannot re-use a name that is still in use")
	}
	r, manifest, err := h.render(p, value)
	if err != nil {
		return err
	}
	r.Version = 1
	for _, name := range r.objects() {
		if _, err := p.send(anonymous, get(configMaps+"/"+name)); !errors.Is(err, errNotFound) {
			return errors.Join(errors.New("an object may exist already"), err)
		}
	}
	if err := p.all(helmProvider, rawRequest{http.MethodPost, secrets, r.record("pending-install")}); err != nil {
		return err
	}
	time.Sleep(time.Millisecond) // so that the chart's objects are known, and are read ahead
	for _, name := range r.objects() {
		if err := p.all(anonymous, rawRequest{http.MethodPost, configMaps + ofHelm, manifest(name)}); err != nil {
			_ = h.store(p, r, "failed")
			return err
		}
	}
	_ = h.store(p, r, "deployed") // helm only logs a failure
	return nil
}

func (helmRelease) store(p *process, r release, status string) error {
	return p.all(helmProvider, rawRequest{http.MethodPut, recordPath(r.Version), r.record(status)})
}

func (h helmRelease) upgrade(p *process, value string) error {
	releases, err := h.history(p)
	if err != nil {
		return err
	}
	last := releases[len(releases)-1]
	current := last
	if last.Info.Status != "deployed" {
		if releases, err = h.query(p, ",status%3Ddeployed"); err != nil {
			return err
		}
		current = releases[0]
	}
	next, manifest, err := h.render(p, value)
	if err != nil {
		return err
	}
	next.Version = last.Version + 1
	if err := p.all(helmProvider, rawRequest{http.MethodPost, secrets, next.record("pending-upgrade")}); err != nil {
		return err
	}
	time.Sleep(time.Millisecond) // so that the chart's objects are known, and are read ahead
	for _, name := range next.objects() {
		write := rawRequest{http.MethodPatch, configMaps + "/" + name + ofHelm, manifest(name)}
		_, err := p.send(anonymous, get(configMaps+"/"+name))
		if errors.Is(err, errNotFound) {
			write, err = rawRequest{http.MethodPost, configMaps + ofHelm, manifest(name)}, nil
		}
		if err == nil {
			err = p.all(anonymous, write)
		}
		if err != nil {
			_ = h.store(p, next, "failed")
			return err
		}
	}
	for _, name := range current.objects() {
		if path := configMaps + "/" + name; !slices.Contains(next.objects(), name) {
			_ = p.all(anonymous, get(path), rawRequest{http.MethodDelete, path, "{}"}) // helm only logs a failure
		}
	}
	_ = h.store(p, current, "superseded")
	return h.store(p, next, "deployed")
}

func (h helmRelease) uninstall(p *process) error {
	if !h.reportsLookups {
		if exists, _ := h.exists(p); !exists {
			return nil
		}
	}
	releases, err := h.history(p)
	if err == nil {
		err = h.removeObjects(p, releases[len(releases)-1])
	}
	for _, r := range releases {
		if err == nil {
			err = p.all(helmProvider, get(recordPath(r.Version)), rawRequest{http.MethodDelete, recordPath(r.Version), "{}"})
		}
	}
	purgedNothing := errors.Is(err, errNotFound) && len(releases) > 0 && releases[0].Info.Status == "uninstalled"
	if h.reportsLookups && (errors.Is(err, errNoRelease) || purgedNothing) {
		return nil
	}
	return err
}

func (h helmRelease) removeObjects(p *process, r release) error {
	if r.Info.Status == "uninstalled" {
		return nil
	}
	_ = h.store(p, r, "uninstalling")
	time.Sleep(time.Millisecond) // so that the chart's objects are known, and are read ahead
	for _, name := range r.objects() {
		if err := unlessNotFound(p.all(anonymous, rawRequest{http.MethodDelete, configMaps + "/" + name, "{}"})); err != nil {
			return err
		}
	}
	return nil
}
