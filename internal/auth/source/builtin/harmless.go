package builtin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// Harmless reports whether c is a cloud's plugin, named without a path, whose arguments and variables only name a cluster and an
// account. So they hold no secret, and lead to no file, server or other program. cluster has the keys that name an EKS cluster.
func Harmless(c plugin.Command) (cluster spec.Spec, ok bool) {
	p, keys, ok := parse(c)
	naming := []string{"", "cluster_name", "cluster_id", "region", "profile", "role_arn", "session_name",
		"impersonate", "login", "tenant_id", "azure_environment", "server_id", "client_id"}
	for key := range keys {
		ok = ok && (slices.Contains(naming, key) || slices.Contains(p.switches, key))
	}
	// AWS_PAGER, for one, would name a program.
	plainVariables := []string{"AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_STS_REGIONAL_ENDPOINTS", "AWS_DEFAULT_OUTPUT",
		"USE_GKE_GCLOUD_AUTH_PLUGIN", gcloudImpersonate, "AAD_LOGIN_METHOD"}
	for name := range c.Env {
		ok = ok && slices.Contains(plainVariables, name)
	}
	// The aws command reads a value that starts with file:// from that file.
	plainWord := regexp.MustCompile(`^[-\w+=,.@:/]+$`)
	if !ok || slices.ContainsFunc(c.Args, func(arg string) bool { return !plainWord.MatchString(arg) || strings.Contains(arg, "://") }) {
		return nil, false
	}
	return spec.Spec{"cluster_name": cmp.Or(keys["cluster_name"], keys["cluster_id"]), "region": keys["region"]}, true
}
