// Package terraform is what kubemint knows of Terraform: the result of a read,
// where kubeconfigs go, saved plans, and the variables that mislead its providers.
package terraform

import (
	"net/netip"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/publish"
)

// A Result is the answer to a query.
type Result struct {
	Cluster   credential.Cluster
	Namespace string
	// KubeconfigPath is absolute, and KubeconfigRelPath starts at the root module.
	KubeconfigPath, KubeconfigRelPath string
	// Command and Args are the recipe.
	Command string
	Args    []string
	// Credential is set only if the query asked for it.
	Credential *credential.Credential
	// Tunnel is the local address of a query's tunnel, if it has one.
	Tunnel netip.AddrPort
	// Early is set for the first of a module's two reads.
	Early *Early
}

// Map returns r as the flat map of strings that Terraform takes.
func (r Result) Map() map[string]string {
	if r.Early != nil && r.Early.Unresolved != nil {
		return map[string]string{"resolved": "false", "unresolved_cause": redact.Scrub(r.Early.Unresolved.Error())}
	}
	m := map[string]string{
		"host":                   r.Cluster.Server,
		"cluster_ca_certificate": string(r.Cluster.CA),
		"tls_server_name":        r.Cluster.TLSServerName,
		"proxy_url":              r.Cluster.ProxyURL,
		"insecure":               strconv.FormatBool(r.Cluster.Insecure),
		"namespace":              r.Namespace,
		"kubeconfig_path":        r.KubeconfigPath,
		"kubeconfig_relpath":     r.KubeconfigRelPath,
		"exec_api_version":       credential.V1,
		"exec_command":           r.Command,
		"exec_args":              spec.JSON(r.Args),
		"exec_env":               "{}",
	}
	if c := r.Credential; c != nil {
		m["token"], m["client_certificate"], m["client_key"], m["expires_at"] = c.Token, c.Certificate, c.Key, ""
		if !c.Expiry.IsZero() {
			m["expires_at"] = c.Expiry.Format(time.RFC3339)
		}
	}
	if r.Tunnel.IsValid() {
		m["local_host"], m["local_port"], m["address"] = r.Tunnel.Addr().String(), strconv.Itoa(int(r.Tunnel.Port())), r.Tunnel.String()
	}
	if r.Early != nil {
		m["resolved"], m["settings_id"] = "true", r.Early.SettingsID
		m["kubeconfig_ready"] = strconv.FormatBool(r.Early.KubeconfigReady)
	}
	return m
}

func describe(a *access.Access, owner string, o publish.Options) Result {
	env, path := a.Request().Env, kubeconfigPath(a, owner)
	relative, err := filepath.Rel(env.Dir, path)
	if err != nil {
		relative = path // on another drive
	}
	c, made := publish.ForClient(a, o)
	return Result{
		Cluster: c, Namespace: a.Namespace, KubeconfigPath: path, KubeconfigRelPath: filepath.ToSlash(relative),
		Command: recipe.Command(env), Args: made.Args(access.RecipeSchema),
	}
}
