package artifact

import (
	"cmp"
	"context"
	"crypto"
	_ "crypto/sha256" // for crypto.Hash
	_ "crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/portforward"
	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
)

const (
	maxArchive   = 256 << 20
	fetchTimeout = 10 * time.Minute
)

// An Artifact is the archive that a Flux source has published.
type Artifact struct {
	URL, Digest, Revision string
	// Namespace is the source's.
	Namespace string `json:"-"`
}

// Fetch downloads the archive through a tunnel, and checks its digest.
func (a Artifact) Fetch(ctx context.Context, client *kube.Client, wait time.Duration) ([]byte, error) {
	name, want, _ := strings.Cut(a.Digest, ":")
	algorithm, known := map[string]crypto.Hash{"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512}[name]
	if !known {
		return nil, fmt.Errorf("its digest %.20q is not SHA-256, SHA-384 or SHA-512", a.Digest)
	}
	target, err := a.service()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait+fetchTimeout)
	defer cancel()
	f := portforward.New(ctx, client, target, func(error) {})
	if err := f.Check(ctx, wait); err != nil {
		// Its remedies are for a tunnel's keys, unless it was refused.
		if kube.Code(err) != http.StatusForbidden {
			err = errors.New(err.Error())
		}
		return nil, err
	}
	archive, err := a.download(ctx, &http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go f.ServeConn(ctx, far, wait)
			return near, nil
		},
	})
	if err != nil {
		return nil, err
	}
	hash := algorithm.New()
	hash.Write(archive)
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return nil, fmt.Errorf("its digest is %s:%s, but the source says %.140q", name, got, a.Digest)
	}
	return archive, nil
}

// service reads a host of the form NAME[.NAMESPACE[.svc[.DOMAIN]]].
func (a Artifact) service() (pods.Target, error) {
	notAService := errors.New("its URL is not the http address of a Service")
	u, err := url.Parse(a.URL)
	if err != nil || u.Scheme != "http" {
		return pods.Target{}, notAService
	}
	parts := append(strings.Split(u.Hostname(), "."), "", "")
	name, namespace, zone := parts[0], cmp.Or(parts[1], a.Namespace), cmp.Or(parts[2], "svc")
	target, err := pods.ParseTarget("svc/" + name)
	if err != nil || zone != "svc" || resource.Pod.At(namespace, name).Check() != nil {
		return pods.Target{}, notAService
	}
	target.Namespace, target.Port = namespace, cmp.Or(u.Port(), "80")
	return target, nil
}

func (a Artifact) download(ctx context.Context, transport *http.Transport) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL, nil)
	if err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d %s", req.Host, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	if resp.ContentLength > maxArchive {
		return nil, fmt.Errorf("the artifact is larger than %d MiB", maxArchive>>20)
	}
	return text.ReadAll(ctx, resp.Body, maxArchive, fetchTimeout)
}
