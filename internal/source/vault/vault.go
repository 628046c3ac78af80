// Package vault is the source for the Kubernetes secrets engine of Vault and OpenBao.
package vault

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/cachekey"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/issuer"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
)

// These go into a URL's path, where dots alone or a question mark would lead elsewhere.
var (
	checkName = spec.Matches(`\w[-.\w]*`, "letters, digits, dots, dashes and underscores")
	checkPath = spec.Matches(`/?\w[-.\w]*(/\w[-.\w]*)*/?`, "a path in Vault, such as team/kubernetes")
)

var (
	addressKey   = spec.Key{Name: "vault_address", Type: spec.URL, Help: "URL of Vault or OpenBao (default: VAULT_ADDR or BAO_ADDR)"}
	namespaceKey = spec.Key{Name: "vault_namespace", Type: spec.Text, Help: "Vault namespace (default: VAULT_NAMESPACE or BAO_NAMESPACE)"}
	mountKey     = spec.Key{Name: "mount", Type: spec.Text, Check: checkPath, Help: "Path of the Kubernetes secrets engine (default `kubernetes`)"}
	roleKey      = spec.Key{Name: "role", Type: spec.Text, Check: checkName, Help: "That engine's role"}
	bindingKey   = spec.Key{Name: "cluster_role_binding", Type: spec.Bool, Help: "Bind the role's ClusterRole in all namespaces"}
	tokenKey     = spec.Key{Name: "vault_token", Type: spec.Text, Secret: true, Help: "Vault token (default: VAULT_TOKEN or BAO_TOKEN)"}
	authMountKey = spec.Key{Name: "auth_mount", Type: spec.Text, Check: checkPath, Help: "Path of the JWT or Kubernetes auth method (default `jwt`)"}
	authRoleKey  = spec.Key{Name: "auth_role", Type: spec.Text, Help: "That method's role (default: its own default)"}
	jwtKey       = spec.Key{Name: "jwt", Type: spec.Text, Secret: true, Help: "JWT to log in to Vault with"}
)

// Kind registers the source.
var Kind = source.Kind{Name: "vault", Open: open, TakesTTL: true, Keys: []spec.Key{
	addressKey, namespaceKey, mountKey, roleKey, bindingKey, tokenKey, authMountKey, authRoleKey, jwtKey, source.IssuerCAKey}}

type engine struct {
	address, namespace, ca string
	token                  string
	loginPath, loginBody   string
	credsPath, credsBody   string
}

func open(in source.Input) (source.Identity, error) {
	s := in.Spec
	if err := s.Need("source vault", roleKey); err != nil {
		return source.Identity{}, err
	}
	address, vars, err := environ.Choose(in.Env.Vars, addressKey, s.Get(addressKey), "ADDR", "BAO_", "VAULT_")
	if err != nil || address == "" {
		return source.Identity{}, cmp.Or(err, s.Need("source vault", addressKey))
	}
	e := &engine{
		address: strings.TrimRight(address, "/"), namespace: cmp.Or(s.Get(namespaceKey), vars.Get("NAMESPACE")), ca: s.Get(source.IssuerCAKey),
		credsPath: strings.Trim(cmp.Or(s.Get(mountKey), "kubernetes"), "/") + "/creds/" + s.Get(roleKey), credsBody: credsBody(in),
	}
	if file := vars.Get("CACERT"); e.ca == "" && file != "" {
		if e.ca, err = fsutil.ReadText(in.Env.Abs(file)); err != nil {
			return source.Identity{}, environ.FileError("VAULT_CACERT or BAO_CACERT", err)
		}
	}
	if err := e.readProof(in, vars); err != nil {
		return source.Identity{}, err
	}
	return source.Identity{Source: e, Minted: true, Label: "Vault role " + s.Get(roleKey), ID: source.ID{Source: "vault", Issuer: e.address, Account: e.credsPath}, Key: func() cachekey.Key {
		return cachekey.New("vault", e.address, e.namespace, e.ca, e.token, e.loginPath, e.loginBody, e.credsPath, e.credsBody)
	}}, nil
}

func credsBody(in source.Input) string {
	body := map[string]string{}
	if in.Namespace != "" {
		body["kubernetes_namespace"] = in.Namespace
	}
	if in.TTL > 0 {
		body["ttl"] = strconv.Itoa(int(in.TTL.Seconds()))
	}
	if in.Spec.Bool(bindingKey) {
		body["cluster_role_binding"] = "true"
	}
	return spec.JSON(body)
}

func (e *engine) readProof(in source.Input, vars environ.Family) (err error) {
	s := in.Spec
	if !s.Has(jwtKey, authRoleKey, authMountKey) {
		e.token, err = in.Env.Read(s, tokenKey)
		if e.token = cmp.Or(e.token, vars.Get("TOKEN")); err == nil && e.token == "" {
			return diagnose.Usage("source vault needs vault_token or jwt").Fix(`After "vault login", set vault_token_file = "~/.vault-token".`)
		}
		return err
	}
	if s.Has(tokenKey) {
		return diagnose.Usage("vault_token and a JWT login exclude each other").Fix("Keep one of them.")
	}
	jwt, err := in.Env.Read(s, jwtKey)
	e.loginPath = "auth/" + strings.Trim(cmp.Or(s.Get(authMountKey), "jwt"), "/") + "/login"
	e.loginBody = spec.JSON(map[string]string{"role": s.Get(authRoleKey), "jwt": jwt})
	return cmp.Or(err, s.Need("a JWT login", jwtKey))
}

type answer struct {
	LeaseDuration int64 `json:"lease_duration"`
	Auth          struct {
		ClientToken   string `json:"client_token"`
		LeaseDuration int64  `json:"lease_duration"`
	}
	Data struct {
		Token string `json:"service_account_token"`
		TTL   int64
	}
}

func (e *engine) call(ctx context.Context, c *issuer.Client, token, path string, body []byte) (answer, error) {
	header := http.Header{"X-Vault-Request": {"true"}} // an agent in between may insist on it
	if token != "" {
		header.Set("X-Vault-Token", token)
	}
	if e.namespace != "" {
		header.Set("X-Vault-Namespace", e.namespace)
	}
	return issuer.Call[answer](ctx, c, issuer.Request{URL: e.address + "/v1/" + path, Header: header, Body: body})
}

func (e *engine) Credential(ctx context.Context) (credential.Credential, error) {
	c, started := issuer.New("Vault", e.ca), time.Now()
	var login answer
	var err error
	if e.loginPath != "" {
		if login, err = e.call(ctx, c, "", e.loginPath, []byte(e.loginBody)); err != nil {
			return credential.Credential{}, c.Explain(err, "Check auth_mount and auth_role, and that the jwt is current and meant for that role.")
		}
	}
	token := cmp.Or(e.token, login.Auth.ClientToken)
	creds, err := e.call(ctx, c, token, e.credsPath, []byte(e.credsBody))
	if err == nil && creds.Data.Token == "" {
		err = errors.New("its answer holds no service account token")
	}
	if err != nil {
		return credential.Credential{}, c.Explain(err, "Check mount, role and namespace, and that the Vault token is current and may `update` "+e.credsPath+".")
	}
	// A lease, and the account made for it, end with the Vault token. Not every token may look itself up.
	if e.loginPath == "" {
		login, _ = e.call(ctx, c, token, "auth/token/lookup-self", nil)
	}
	life := creds.LeaseDuration
	if left := cmp.Or(login.Auth.LeaseDuration, login.Data.TTL); left > 0 && (life == 0 || left < life) {
		life = left
	}
	result := credential.Credential{Token: creds.Data.Token}
	if life > 0 {
		result.Expiry = started.Add(time.Duration(life) * time.Second)
	}
	return result, nil
}
