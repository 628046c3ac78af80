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

	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/text"
	"github.com/kubemint/kubemint/internal/tunnel/forward"
	"github.com/kubemint/kubemint/internal/tunnel/pods"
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
func (a Artifact) Fetch(ctx context.Context, client *kube.Client, patience time.Duration) ([]byte, error) {
	name, want, _ := strings.Cut(a.Digest, ":")
	algorithm, known := map[string]crypto.Hash{"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512}[name]
	if !known {
		return nil, fmt.Errorf("its digest %.20q is not SHA-256, SHA-384 or SHA-512", a.Digest)
	}
	target, err := a.service()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience+fetchTimeout)
	defer cancel()
	f := forward.New(ctx, client, target, func(error) {})
	if err := f.Check(ctx, patience); err != nil {
		// Its remedies are for a tunnel's keys, unless it was refused.
		if kube.Code(err) != http.StatusForbidden {
			err = errors.New(err.Error())
		}
		return nil, err
	}
	archive, err := a.download(ctx, &http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far, err := socketPair()
			if err != nil {
				return nil, err
			}
			go f.Carry(ctx, far, patience)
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
	if u, err := url.Parse(a.URL); err == nil && u.Scheme == "http" {
		parts := append(strings.Split(u.Hostname(), "."), "", "")
		namespace := cmp.Or(parts[1], a.Namespace)
		target, err := pods.ParseTarget("svc/" + parts[0])
		if err == nil && (parts[2] == "" || parts[2] == "svc") && resource.Pod.At(namespace, parts[0]).Check() == nil {
			target.Namespace, target.Port = namespace, cmp.Or(u.Port(), "80")
			return target, nil
		}
	}
	return pods.Target{}, errors.New("its URL is not the http address of a Service")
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
	return text.ReadAll(ctx, resp.Body, maxArchive, fetchTimeout)
}

// socketPair leaves no port open, through which another user could read the source.
func socketPair() (near, far *net.TCPConn, err error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	_ = listener.SetDeadline(time.Now().Add(time.Minute))
	if near, err = net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr)); err != nil {
		return nil, nil, err
	}
	for {
		if far, err = listener.AcceptTCP(); err != nil {
			return nil, nil, errors.Join(err, near.Close())
		}
		if far.RemoteAddr().String() == near.LocalAddr().String() {
			return near, far, nil
		}
		_ = far.Close()
	}
}
