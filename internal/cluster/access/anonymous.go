package access

import (
	"context"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
)

// anonymous is the source for an http:// server, such as `kubectl proxy`. As in kubectl, that gets no credential.
var anonymous = source.Kind{Name: "anonymous", Open: func(source.Input) (source.Identity, error) {
	return source.Identity{
		Label: "no credential", Anonymous: true,
		Key: func() cachekey.Key { return cachekey.New("anonymous") },
		Source: credential.SourceFunc(func(context.Context) (credential.Credential, error) {
			return credential.Credential{}, diagnose.Usage("there is no credential, since the server is an http:// one and gets none")
		}),
	}, nil
}}

// checkPlainServer fails if s names an identity that would be dropped on the way to server.
func checkPlainServer(s spec.Spec, server string) error {
	named := append(SourceKeys(s), s.Given(narrow.AccountKey, narrow.SubjectKey)...)
	if name := s.Get(sourceKey); name != "" && name != kubeuser.Kind.Name {
		named = append(named, sourceKey.Name)
	}
	if !Plain(server) || len(named) == 0 {
		return nil
	}
	return diagnose.Usage("{host} must be an https URL to go with %s: no credential is sent to any other", diagnose.Keys(named, " and ")).
		Fix("Use the server's https address. For a proxy that signs in by itself, such as `kubectl proxy`, remove those keys.")
}
