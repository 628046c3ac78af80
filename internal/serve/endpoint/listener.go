package endpoint

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// An Endpoint is a listener on loopback that admits only whoever has its token.
// Its token and its TLS key are made for it alone, and the key is never in a file.
type Endpoint struct {
	URL   string
	Token string
	CA    []byte // PEM
	*Router

	key      []byte // PEM
	listener *net.TCPListener
	server   *http.Server
	cancel   context.CancelFunc
}

// Start serves until Close is called. No upstream sees the token.
func Start(to Upstreams, options Options) (*Endpoint, error) {
	ca, key, err := newCertificate()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback()})
	if err != nil {
		return nil, err
	}
	e := &Endpoint{URL: "https://" + listener.Addr().String(), Token: rand.Text() + rand.Text(), CA: ca, key: key, listener: listener}
	err = e.serve(NewRouter(to, options))
	e.forgetDiscovery() // an endpoint that was killed may have had this port, for another cluster
	return e, err
}

func (e *Endpoint) serve(router *Router) error {
	certificate, err := tls.X509KeyPair(e.CA, e.key)
	if err != nil {
		return errors.Join(err, e.listener.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	e.cancel, e.Router = cancel, router
	// Connections on loopback are cheap, and HTTP/2 would hand each frame between goroutines.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	e.server = &http.Server{
		Handler:           admit(e.listener.Addr().String(), e.Token, router),
		ConnState:         router.connectionChanged,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		Protocols:         &protocols,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		// Close does not reach an upgraded connection, but the end of its context does.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = e.server.ServeTLS(e.listener, "", "") }()
	return nil
}

// Close stops listening, and ends every request and stream.
func (e *Endpoint) Close() {
	e.cancel()
	_ = e.server.Close()
	e.Router.Close()
	e.forgetDiscovery()
}

// Kubeconfig returns a kubeconfig for e with one context. It holds the token.
func (e *Endpoint) Kubeconfig(contextName, namespace string) ([]byte, error) {
	if contextName == "" {
		contextName = "kubemint"
	}
	return clientcmd.Write(api.Config{
		CurrentContext: contextName,
		Contexts:       map[string]*api.Context{contextName: {Cluster: contextName, AuthInfo: contextName, Namespace: namespace}},
		Clusters:       map[string]*api.Cluster{contextName: {Server: e.URL, CertificateAuthorityData: e.CA}},
		AuthInfos:      map[string]*api.AuthInfo{contextName: {Token: e.Token}},
	})
}

func admit(address, token string, next http.Handler) http.HandlerFunc {
	want := []byte("Bearer " + token)
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), want) != 1:
			writeFailure(w, r, http.StatusUnauthorized, errors.New("this endpoint takes only the token that it was started with"))
		case r.Host != address || r.Method == http.MethodConnect:
			writeFailure(w, r, http.StatusMisdirectedRequest,
				errors.New("this endpoint leads to one API server, and the request names another host"))
		default:
			r.Header.Del("Authorization")
			next.ServeHTTP(w, r)
		}
	}
}

// forgetDiscovery removes the folder in which kubectl and the kubectl provider have cached e's discovery. It is named after the port.
func (e *Endpoint) forgetDiscovery() {
	env := e.options.Env
	folder := strings.ReplaceAll(e.listener.Addr().String(), ":", "_")
	for _, cache := range []string{filepath.Join(env.Home(), ".kube", "cache"), env.Vars.Get("KUBECACHEDIR")} {
		if filepath.IsAbs(cache) {
			_ = os.RemoveAll(filepath.Join(cache, "discovery", folder))
		}
	}
}
