// Package provider runs zitadel's OpenID provider on loopback: an issuer that
// shares no code with kubemint's client.
package provider

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

// The provider's clients and their secrets. The robot is built into its storage.
const (
	Public           = "public"
	Confidential     = "confidential"
	ConfidentialPass = "secret of the client"
	Robot            = "sid1"
	RobotPass        = "verysecret"
)

// The provider's users, by the subject of their tokens.
const (
	Alice = "id1"
	Bob   = "id2"
)

// A Provider rotates its refresh tokens, and takes each only once.
type Provider struct {
	*httptest.Server
	// Refreshes counts the refresh grants that were asked for.
	Refreshes atomic.Int64
	// Intercept, if set, may answer a request in the provider's place.
	Intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	store store
}

// Start serves with a certificate for 127.0.0.1. ID tokens last for life.
func Start(certificate tls.Certificate, life time.Duration) *Provider {
	p := &Provider{Server: httptest.NewUnstartedServer(nil)}
	url := "https://" + p.Listener.Addr().String()
	p.store = store{life: life, users: storage.NewUserStore(url)}
	p.store.Storage = storage.NewStorageWithClients(p.store.users, map[string]*storage.Client{
		Public:       storage.NativeClient(Public, "http://localhost"),
		Confidential: storage.WebClient(Confidential, ConfidentialPass),
	})
	handler := exampleop.SetupServer(url, p.store, slog.New(slog.DiscardHandler), false)
	p.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := p.Intercept.Load(); intercept != nil && (*intercept)(w, r) {
			return
		}
		if r.PostFormValue("grant_type") == "refresh_token" {
			p.Refreshes.Add(1)
		}
		handler.ServeHTTP(w, r)
	})
	p.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	p.StartTLS()
	return p
}

// Visit does what a user's browser does with a sign-in address.
func (p *Provider) Visit(ctx context.Context, address, subject string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	form, err := p.Client().Do(req)
	if err != nil {
		return err
	}
	_ = form.Body.Close()
	id, user := form.Request.URL.Query().Get("authRequestID"), p.store.users.GetUserByID(subject)
	if id == "" {
		return errors.New("the provider showed no form: " + form.Status)
	}
	done, err := p.Client().PostForm(p.URL+"/login/username", //nolint:noctx // ends with the server
		map[string][]string{"id": {id}, "username": {user.Username}, "password": {user.Password}})
	if err != nil {
		return err
	}
	return done.Body.Close()
}

// Enter does what a user does with a device code.
func (p *Provider) Enter(ctx context.Context, code, subject string) error {
	return p.store.CompleteDeviceAuthorization(ctx, code, subject)
}

// store gives the example's clients every grant, and JWT access tokens.
type store struct {
	*storage.Storage
	users storage.UserStore
	life  time.Duration
}

func (s store) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	c, err := s.Storage.GetClientByClientID(ctx, id)
	return client{c, s.life}, err
}

func (s store) ClientCredentials(ctx context.Context, id, secret string) (op.Client, error) {
	c, err := s.Storage.ClientCredentials(ctx, id, secret)
	return client{c, s.life}, err
}

type client struct {
	op.Client
	life time.Duration
}

func (c client) IDTokenLifetime() time.Duration    { return c.life }
func (client) AccessTokenType() op.AccessTokenType { return op.AccessTokenTypeJWT }
func (client) GrantTypes() []oidc.GrantType        { return oidc.AllGrantTypes }
