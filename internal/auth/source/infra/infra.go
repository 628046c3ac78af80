// Package infra is the source for tokens from an Infra server.
package infra

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

const (
	apiVersion = "0.18.1" // the server refuses a request that names none
	remedy     = "Check infra_url, and that access_key has not expired; keys also expire when they go unused."
)

var (
	urlKey         = spec.Key{Name: "infra_url", Type: spec.URL, Help: "URL of the Infra server"}
	accessKey      = spec.Key{Name: "access_key", Type: spec.Text, Secret: true, Help: "Infra access key"}
	destinationKey = spec.Key{Name: "destination", Type: spec.Text,
		Help: "Name of the cluster in Infra, from which `host` and its CA are looked up"}
)

// Kind registers the source.
var Kind = source.Kind{Name: "infra", Keys: []spec.Key{urlKey, accessKey, destinationKey, source.IssuerCAKey}, Open: open,
	LookUp: lookUp, LookUpKey: destinationKey, SharedKeys: []spec.Key{urlKey, destinationKey, source.IssuerCAKey}}

type server struct{ url, key, ca string }

func newServer(in source.Input) (server, error) {
	if err := in.Spec.Need("source infra", urlKey, accessKey); err != nil {
		return server{}, err
	}
	key, err := in.Env.Read(in.Spec, accessKey)
	return server{url: strings.TrimRight(in.Spec.Get(urlKey), "/"), key: key, ca: in.Spec.Get(source.IssuerCAKey)}, err
}

func (s server) request(path string, body []byte) issuer.JSONCall {
	header := http.Header{"Authorization": {"Bearer " + s.key}, "Infra-Version": {apiVersion}}
	return issuer.JSONCall{URL: s.url + path, Body: body, Header: header}
}

func open(in source.Input) (source.Identity, error) {
	s, err := newServer(in)
	return source.Identity{
		Source: s, Minted: true, Label: "an access key of " + s.url,
		Key: func() cachekey.Key { return cachekey.New("infra", s.url, s.ca).With(in.SecretKey(accessKey, s.key)) },
	}, err
}

func (s server) Credential(ctx context.Context) (credential.Credential, error) {
	c := issuer.New("Infra", s.ca)
	reply, err := issuer.Call[struct {
		Token   string
		Expires time.Time
	}](ctx, c, s.request("/api/tokens", []byte("{}")))
	if err == nil && reply.Token == "" {
		err = errors.New("its answer holds no token")
	}
	if err != nil {
		return credential.Credential{}, c.Explain(err, remedy)
	}
	return credential.Credential{Token: reply.Token, Expiry: reply.Expires}, nil
}

type destination struct {
	Name       string
	Connection struct{ URL, CA string }
}

func lookUp(ctx context.Context, in source.Input) (credential.Cluster, error) {
	s, err := newServer(in)
	if err != nil {
		return credential.Cluster{}, err
	}
	name := in.Spec.Get(destinationKey)
	if name == "" {
		return credential.Cluster{}, nil
	}
	c := issuer.New("Infra", s.ca)
	reply, err := issuer.Call[struct{ Items []destination }](ctx, c, s.request("/api/destinations?name="+url.QueryEscape(name), nil))
	if err != nil {
		return credential.Cluster{}, c.Explain(err, remedy)
	}
	for _, d := range reply.Items {
		if d.Name == name && d.Connection.URL != "" {
			return credential.Cluster{Server: "https://" + strings.TrimPrefix(d.Connection.URL, "https://"), CA: []byte(d.Connection.CA)}, nil
		}
	}
	return credential.Cluster{}, diagnose.Failure("%s has no destination %q with an address", s.url, name).
		Fix("Check the name, and that the cluster's connector has registered.")
}
