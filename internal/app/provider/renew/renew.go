// Package renew decides whether the source in a provider block's `renew` may take the place of its `token`.
// It may once both credentials have been seen to belong to one account.
package renew

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// askTimeout bounds one question to the issuer or the cluster. A runner may be able to reach only one of them.
const askTimeout = 8 * time.Second

// noteLifetime is how long this machine remembers whose a token is.
const noteLifetime = 24 * time.Hour

// An Owner is the account that a token was seen to belong to. A plan records it, since the token may expire before the apply.
type Owner struct {
	// Token is a digest, so that an apply which is given another token asks again.
	Token   string `json:"token"`
	Account string `json:"account"`
	// ByCluster says that Account is the cluster's name for it, and not the issuer's.
	ByCluster bool `json:"by_cluster,omitempty"`
}

// A Pair is a token and the source that is to renew it.
type Pair struct {
	Token string
	// Source has no keys but those of an identity.
	Source access.Request
	// Cluster is nil while its address is unknown.
	Cluster *kube.Target
}

// A Verdict is the result of a comparison.
type Verdict struct {
	// Owner is zero if nobody could say whose the token is.
	Owner Owner
	// Doubt is nil if the source is the same account, and otherwise says why the token stays.
	Doubt error
	// OnlySourceWorks says that the token expired before anyone was asked, and that the source gives good credentials.
	OnlySourceWorks bool
}

// Compare asks whose the token is, unless an earlier answer is about this very token, and then whose the source's credential is.
func (p Pair) Compare(ctx context.Context, earlier Owner) Verdict {
	owner, expired, unanswered := earlier, false, error(nil)
	if earlier.Token != text.Digest(p.Token) {
		owner, expired, unanswered = p.tokenOwner(ctx)
	}
	minted, err := p.mint(ctx)
	switch {
	case err != nil:
		return Verdict{Owner: owner, Doubt: fmt.Errorf("the source in renew has failed: %w", err)}
	case unanswered != nil && !expired:
		return Verdict{Doubt: fmt.Errorf("cannot tell whose the token is: %w", unanswered)}
	case unanswered != nil:
		return p.afterExpiry(ctx, minted)
	}
	account, err := p.ask(ctx, minted, owner.ByCluster)
	switch {
	case err != nil:
		err = fmt.Errorf("the token belongs to %s, but the credential from renew was not recognised: %w", owner.Account, err)
	case account != owner.Account:
		err = diagnose.Failure("the token belongs to %s, but renew signs in as %s", owner.Account, account).
			Fix("Give renew the settings of the provider that makes the token.")
	}
	return Verdict{Owner: owner, Doubt: err}
}

// tokenOwner is ownerOf for the token. The answer stays on this machine for when the token has expired,
// since the engine applies kubemint_cluster before it shows the provider what the plan has recorded.
func (p Pair) tokenOwner(ctx context.Context) (owner Owner, expired bool, err error) {
	notes, _ := store.ForEnv(p.Source.Env) // minting reports a failure
	id := notes.Name(text.Digest("token's owner", p.Token))
	owner, expired, err = p.ownerOf(ctx, credential.Credential{Token: p.Token})
	if err == nil {
		entry := store.Entry{Kind: store.Notes, ID: id, Label: "a token's account", Expires: time.Now().Add(noteLifetime)}
		_ = store.Save(ctx, notes, entry, owner) // the plan has the answer too
	}
	if noted, missing := store.Load[Owner](ctx, notes, store.Notes, id); expired && missing == nil {
		return noted, false, nil
	}
	return owner, expired, err
}

// mint passes the cache by: a credential there may have been revoked, and does not show that the source still works.
func (p Pair) mint(ctx context.Context) (credential.Credential, error) {
	a, err := access.OpenIdentity(ctx, p.Source)
	if err != nil {
		return credential.Credential{}, err
	}
	defer a.Close()
	minted, _, err := a.Mint(ctx)
	return minted, err
}

// afterExpiry is for a token that nobody can be asked about any more.
func (p Pair) afterExpiry(ctx context.Context, minted credential.Credential) Verdict {
	// An EKS token names the access key that signed it, and a key belongs to one account.
	if key := claims.Token(p.Token).AccessKeyID; key != "" && key == claims.Token(minted.Token).AccessKeyID {
		return Verdict{}
	}
	_, _, err := p.ownerOf(ctx, minted)
	doubt := diagnose.Failure("the token is refused or has expired, so it cannot be compared with renew").Fix("Plan again, for a new token.")
	return Verdict{Doubt: doubt, OnlySourceWorks: err == nil}
}

// ownerOf asks the issuer first, which can answer before the cluster exists. After an error, expired says that c is no good.
func (p Pair) ownerOf(ctx context.Context, c credential.Credential) (owner Owner, expired bool, err error) {
	account, issuerErr := p.ask(ctx, c, false)
	if issuerErr == nil {
		return Owner{Token: text.Digest(c.Token), Account: account}, false, nil
	}
	account, clusterErr := p.ask(ctx, c, true)
	if clusterErr == nil {
		return Owner{Token: text.Digest(c.Token), Account: account, ByCluster: true}, false, nil
	}
	// Google's tokeninfo also refuses some good tokens, so its word counts only while the cluster has none.
	refused := kube.Code(clusterErr) == http.StatusUnauthorized || kube.Unreachable(clusterErr) && errors.Is(issuerErr, diagnose.ErrIssuer)
	expired = refused || claims.Token(c.Token).Expired(time.Now())
	// As text, since neither error's remedy is about renew.
	return Owner{}, expired, fmt.Errorf("%s; %s", issuerErr.Error(), clusterErr.Error())
}

func (p Pair) ask(ctx context.Context, c credential.Credential, cluster bool) (account string, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if cluster {
		return p.askCluster(ctx, c)
	}
	kind, err := access.Choose(p.Source.Spec)
	if err != nil || kind.Account == nil {
		return "", errors.New("the source has no issuer to ask")
	}
	return kind.Account(ctx, source.Input{Spec: p.Source.Spec, Env: p.Source.Env}, c.Token)
}

// askCluster sends a SelfSubjectReview. The groups count too, since a cluster may give several accounts one name.
func (p Pair) askCluster(ctx context.Context, c credential.Credential) (string, error) {
	if p.Cluster == nil {
		return "", errors.New("the cluster's address is unknown")
	}
	target := *p.Cluster
	target.As = kube.Impersonation{}
	client := kube.NewClient(kube.NewTransport(target, kube.Fixed(c)))
	defer client.CloseIdleConnections()
	user, err := access.Whoami(ctx, client)
	if err == nil && user.Username == "" {
		err = errors.New("the cluster names no user")
	}
	// EKS puts the session's name after the role's.
	name := regexp.MustCompile(`^(arn:[-\w]+:sts::\d+:assumed-role/[^/]+)/.*`).ReplaceAllString(user.Username, "$1")
	return name + " (" + strings.Join(slices.Sorted(slices.Values(user.Groups)), ", ") + ")", err
}
