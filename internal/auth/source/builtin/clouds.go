package builtin

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source/gke"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// awsKeyVariables are those that the eks source hands to the SDK itself, so they may differ from the process's.
func awsKeyVariables() []string {
	return []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"}
}

func awsVariables() []string {
	return append(awsKeyVariables(), "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION",
		"AWS_STS_REGIONAL_ENDPOINTS", "AWS_DEFAULT_OUTPUT", "AWS_PAGER")
}

func completeAWS(keys spec.Spec, outer, own environ.Environment) (environ.Vars, bool) {
	profile := own.Vars.Get("AWS_PROFILE")
	// Keys in the environment beat AWS_PROFILE, but not the source's profile key.
	if profile != outer.Vars.Get("AWS_PROFILE") && own.Vars.Get("AWS_ACCESS_KEY_ID") == "" {
		keys["profile"] = cmp.Or(keys["profile"], profile, "default")
	}
	keys["region"] = cmp.Or(keys["region"], own.Vars.Get("AWS_REGION"), own.Vars.Get("AWS_DEFAULT_REGION"))
	vars := outer.Vars
	if keys["profile"] == "" {
		vars = slices.Concat(vars, own.Vars.Matching(awsKeyVariables()...))
	} else {
		vars = slices.Concat(vars, own.Vars.Matching("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"))
	}
	// Versions 1 and 2 of the CLI disagree on which of these two wins.
	older := own.Vars.Get("AWS_DEFAULT_PROFILE")
	return vars, profile == "" || older == "" || older == profile
}

func completeAWSCLI(keys spec.Spec, outer, own environ.Environment) (environ.Vars, bool) {
	keys["cluster_name"] = cmp.Or(keys["cluster_name"], keys["cluster_id"])
	if keys["role_arn"] != "" {
		keys["session_name"] = "EKSGetTokenAuth" // the CLI's, which can be part of the user's name in the cluster
	}
	return completeAWS(keys, outer, own)
}

func completeAuthenticator(keys spec.Spec, outer, own environ.Environment) (environ.Vars, bool) {
	vars, ok := completeAWS(keys, outer, own)
	return vars, ok && len(own.Vars.Matching("DEFAULT_ROLE", "KUBERNETES_AWS_AUTHENTICATOR_*")) == 0
}

const (
	useDefaultCredentials = "use_application_default_credentials"
	gcloudFile            = "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE"
	gcloudImpersonate     = "CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT"
)

// completeGoogle refuses if the plugin would ask gcloud for an account of gcloud's own, whose sign-in the source cannot use.
func completeGoogle(keys spec.Spec, _, own environ.Environment) (environ.Vars, bool) {
	vars := own.Vars.Without(gke.ProviderVariables()...)
	if keys[useDefaultCredentials] != "" {
		return vars, keys["impersonate"] == "" && vars.Get("CLOUDSDK_AUTH_ACCESS_TOKEN") == ""
	}
	keys["credentials_file"] = vars.Get(gcloudFile)
	keys["impersonate"] = cmp.Or(keys["impersonate"], vars.Get(gcloudImpersonate))
	choices, setting := []string{"CLOUDSDK_AUTH_*"}, `(?m)^\s*\[auth\]`
	if keys["credentials_file"] == "" {
		choices, setting = append(choices, "CLOUDSDK_CORE_ACCOUNT"), setting+`|^\s*account\s*[=:]`
	}
	chosen := len(vars.Without(gcloudFile, gcloudImpersonate).Matching(choices...)) > 0
	dir := gke.GcloudDir(own)
	active, _ := fsutil.ReadText(filepath.Join(dir, "active_config"))
	name := cmp.Or(vars.Get("CLOUDSDK_ACTIVE_CONFIG_NAME"), strings.TrimSpace(active), "default")
	configuration, _ := fsutil.ReadText(filepath.Join(dir, "configurations", "config_"+name))
	return vars, !chosen && !regexp.MustCompile(setting).MatchString(configuration)
}

const useTerraformVariables = "use-azurerm-env-vars"

func azureVariables() []string {
	names := []string{"AAD_LOGIN_METHOD", "AAD_SERVICE_PRINCIPAL_CLIENT_ID", "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET",
		"AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST", "AZURE_CONFIG_DIR"}
	for _, name := range []string{"TENANT_ID", "CLIENT_ID", "CLIENT_SECRET", "CLIENT_CERTIFICATE_PATH", "CLIENT_CERTIFICATE_PASSWORD"} {
		names = append(names, "AZURE_"+name, "ARM_"+name)
	}
	return names
}

// completeAzure follows kubelogin, in which variables beat arguments, and only one prefix of them counts.
func completeAzure(keys spec.Spec, _, own environ.Environment) (environ.Vars, bool) {
	variable := func(name string) string {
		if keys[useTerraformVariables] != "" {
			return own.Vars.Get("ARM_" + name)
		}
		return cmp.Or(own.Vars.Get("AZURE_"+name), own.Vars.Get("AAD_SERVICE_PRINCIPAL_"+name))
	}
	for key, name := range map[string]string{"tenant_id": "TENANT_ID", "client_id": "CLIENT_ID", "client_secret": "CLIENT_SECRET",
		"azure_certificate_file": "CLIENT_CERTIFICATE_PATH", "azure_certificate_password": "CLIENT_CERTIFICATE_PASSWORD"} {
		keys[key] = cmp.Or(variable(name), keys[key])
	}
	keys["login"] = cmp.Or(own.Vars.Get("AAD_LOGIN_METHOD"), keys["login"], "devicecode")
	if keys["login"] != "spn" {
		keys["client_secret"], keys["azure_certificate_file"], keys["azure_certificate_password"] = "", "", ""
	}
	if keys["login"] == "azurecli" {
		keys["client_id"] = ""
	}
	// The keys now say all that kubelogin would have read, and the source would read more.
	read := func(entry string) bool {
		return environ.Matches(entry, []string{"ARM_*", "AZURE_CLIENT_*", "AZURE_TENANT_ID", "AZURE_ENVIRONMENT"})
	}
	return slices.DeleteFunc(slices.Clone(own.Vars), read), keys["server_id"] != ""
}
