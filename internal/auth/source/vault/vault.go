// Package vault is the source for the Kubernetes secrets engine of Vault and OpenBao.
package vault

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// These go into a URL's path, where dots alone or a question mark would lead elsewhere.
var (
	checkName = spec.Matches(`\w[-.\w]*`, "letters, digits, dots, dashes and underscores")
	checkPath = spec.Matches(`/?\w[-.\w]*(/\w[-.\w]*)*/?`, "a path in Vault, such as team/kubernetes")
)

func checkRole(v string) error {
	if strings.HasPrefix(v, "arn:") {
		return errors.New("names a role in Vault; an AWS role's ARN belongs in role_arn")
	}
	return checkName(v)
}

var (
	addressKey   = spec.Key{Name: "vault_address", Type: spec.URL, Help: "URL of Vault or OpenBao (default: VAULT_ADDR or BAO_ADDR)"}
	namespaceKey = spec.Key{Name: "vault_namespace", Type: spec.Text, Help: "Vault namespace (default: VAULT_NAMESPACE or BAO_NAMESPACE)"}
	mountKey     = spec.Key{Name: "mount", Type: spec.Text, Check: checkPath,
		Default: "kubernetes", Help: "Path of the Kubernetes secrets engine"}
	roleKey      = spec.Key{Name: "role", Type: spec.Text, Check: checkRole, Help: "That engine's role"}
	bindingKey   = spec.Key{Name: "cluster_role_binding", Type: spec.Bool, Help: "Bind the role's ClusterRole in all namespaces"}
	tokenKey     = spec.Key{Name: "vault_token", Type: spec.Text, Secret: true, Help: "Vault token (default: VAULT_TOKEN or BAO_TOKEN)"}
	authMountKey = spec.Key{Name: "auth_mount", Type: spec.Text, Check: checkPath,
		Default: "jwt", Help: "Path of the JWT or Kubernetes auth method"}
	authRoleKey = spec.Key{Name: "auth_role", Type: spec.Text, Help: "That method's role (default: its own default)"}
	jwtKey      = spec.Key{Name: "jwt", Type: spec.Text, Secret: true, Help: "JWT to log in to Vault with"}
)

// Kind registers the source.
var Kind = source.Kind{Name: "vault", Open: open, TakesTTL: true, Keys: []spec.Key{
	addressKey, namespaceKey, mountKey, roleKey, bindingKey, tokenKey, authMountKey, authRoleKey, jwtKey, source.IssuerCAKey},
	SharedKeys: []spec.Key{addressKey, namespaceKey, mountKey, source.IssuerCAKey}}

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
		address: strings.TrimRight(address, "/"), namespace: cmp.Or(s.Get(namespaceKey), vars.Get("NAMESPACE")),
		credsPath: strings.Trim(s.Get(mountKey), "/") + "/creds/" + s.Get(roleKey), credsBody: credsBody(in),
		store: in.Store, warn: in.Warn,
	}
	e.ca, err = readCA(in, vars)
	if err != nil {
		return source.Identity{}, err
	}
	proof, err := e.readProof(in, vars)
	if err != nil {
		return source.Identity{}, err
	}
	key := cachekey.New("vault", e.address, e.namespace, e.ca, e.loginPath, s.Get(authRoleKey), e.credsPath, e.credsBody).With(proof)
	return source.Identity{
		Source: e, Minted: true, Label: "Vault role " + s.Get(roleKey),
		Key: func() cachekey.Key { return key },
	}, nil
}

// readCA takes the variables in the order of Vault's own client.
func readCA(in source.Input, vars environ.Family) (string, error) {
	switch {
	case in.Spec.Has(source.IssuerCAKey):
		return in.Spec.Get(source.IssuerCAKey), nil
	case vars.Get("CACERT") != "":
		ca, err := fsutil.ReadText(in.Env.Abs(vars.Get("CACERT")))
		if err != nil {
			return "", environ.FileError("VAULT_CACERT or BAO_CACERT", err)
		}
		return ca, nil
	case vars.Get("CACERT_BYTES") != "", vars.Get("CAPATH") == "":
		return vars.Get("CACERT_BYTES"), nil
	}
	_, texts := cachekey.Folder(in.Env.Abs(vars.Get("CAPATH")))
	ca := strings.Join(texts, "\n")
	if !strings.Contains(ca, "-----BEGIN") {
		return "", diagnose.Usage("VAULT_CAPATH or BAO_CAPATH names no folder with PEM files").
			Fix("Check the path, or set {issuer_ca_certificate}.")
	}
	return ca, nil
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

// readProof reads the Vault token, or the JWT to log in with, and returns its cache key.
func (e *engine) readProof(in source.Input, vars environ.Family) (cachekey.Key, error) {
	s := in.Spec
	if !s.Has(jwtKey, authRoleKey, authMountKey) {
		token, err := in.Env.Read(s, tokenKey)
		e.token = cmp.Or(token, vars.Get("TOKEN"))
		if err == nil && e.token == "" {
			err = diagnose.Usage("source vault needs {vault_token} or {jwt}").Fix(`After "vault login", set vault_token_file = "~/.vault-token".`)
		}
		return in.SecretKey(tokenKey, e.token), err
	}
	if s.Has(tokenKey) {
		return cachekey.Key{}, diagnose.Usage("{vault_token} and a JWT login exclude each other").Fix("Keep one of them.")
	}
	jwt, err := in.Env.Read(s, jwtKey)
	e.loginPath = "auth/" + strings.Trim(s.Get(authMountKey), "/") + "/login"
	e.loginBody = spec.JSON(map[string]string{"role": s.Get(authRoleKey), "jwt": jwt})
	return in.SecretKey(jwtKey, jwt), cmp.Or(err, s.Need("a JWT login", jwtKey))
}
