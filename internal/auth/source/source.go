// Package source says what a source of credentials provides and is given. Each
// source is a package below this one.
package source

import (
	"context"
	"io"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/signin"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
)

// A Kind is one value of the `source` key.
type Kind struct {
	Name string
	Keys []spec.Key
	// Cluster, if set, supplies the cluster when the spec names none.
	Cluster func(environ.Environment) (cluster credential.Cluster, namespace string, err error)
	// LookUp, if set, asks the source's service for what the spec leaves out of the cluster. It finds none if the spec does not say which.
	LookUp func(context.Context, Input) (credential.Cluster, error)
	// LookUpKey names the cluster for LookUp.
	LookUpKey spec.Key
	// SharedKeys are those of Keys that are the same for all users of one cluster. None of them chooses an account.
	SharedKeys []spec.Key
	// Account, if set, asks the source's service whose a token is, which another program may have minted. It needs no cluster.
	Account func(ctx context.Context, in Input, token string) (string, error)
	// TakesTTL says that the source can choose its credentials' lifetime.
	TakesTTL bool
	// Open checks the input and reads its files. It contacts and runs nothing.
	Open func(Input) (Identity, error)
}

// Input is all that a source may draw on.
type Input struct {
	Spec     spec.Spec
	Env      environ.Environment
	Cluster  credential.Cluster // zero when `credential` was told none
	User     *api.AuthInfo      // of the kubeconfig's context, if there is one
	UserName string             // of that user
	Client   credential.Request
	Store    store.Store
	// Route tells that cluster from one at the same address behind another bastion. It is empty without one.
	Route string
	// Warn hears of something that the user should know, and that is no failure. It is never nil.
	Warn func(error)
	// Strict fails a kubeconfig's plugin that answers in another version than it was asked for, as client-go does.
	Strict bool
	// Namespace and TTL are what the spec itself asks of this source, if anything.
	Namespace string
	TTL       time.Duration
	// Stderr, if set, shows what a plugin says while it runs.
	Stderr io.Writer
}

// An Identity is one account and the means to get its credentials.
type Identity struct {
	Source credential.Source
	// Key covers everything that can change the account.
	Key func() cachekey.Key
	// Label names the account to a person. It holds no secret.
	Label string
	// Minted is false for a credential that is merely read: caching one would
	// put a secret on disk and save nothing.
	Minted bool
	// Narrowed names the lesser account, if this identity is one.
	Narrowed string
	// Anonymous says that requests go without a credential.
	Anonymous bool
	// SignIn is set if the identity rests on a refresh token.
	SignIn *signin.Account
}

// The keys that several sources take.
var (
	ClientIDKey     = spec.Key{Name: "client_id", Type: spec.Text, Help: "Client ID, for `aks` and `oidc`"}
	ClientSecretKey = spec.Key{Name: "client_secret", Type: spec.Text, Secret: true, Help: "That client's secret"}
	ScopesKey       = spec.Key{Name: "scopes", Type: spec.Words,
		Help: "OAuth scopes, between spaces or commas (default for `gke`: `cloud-platform userinfo.email`; " +
			"for an `oidc` sign-in: `email profile offline_access`, where offered)"}
	IssuerCAKey = spec.Key{Name: "issuer_ca_certificate", Type: spec.PEM, Check: spec.NoPrivateKey,
		Help: "CA of the service that a source calls (default: the system's)"}
)
