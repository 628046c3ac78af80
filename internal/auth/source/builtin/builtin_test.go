//go:build unix

package builtin

import (
	"maps"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	st "github.com/kubemint/kubemint/internal/auth/source/sourcetest"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// commandOf reads a line such as `NAME=value program args`.
func commandOf(line string) plugin.Command {
	c := plugin.Command{Env: map[string]string{}}
	words := strings.Fields(line)
	for strings.Contains(words[0], "=") {
		name, value, _ := strings.Cut(words[0], "=")
		c.Env[name], words = value, words[1:]
	}
	c.Name, c.Args = words[0], words[1:]
	return c
}

func TestACommandBecomesTheKeysOfItsAccount(t *testing.T) {
	const role = "arn:aws:iam::1:role/r"
	for _, c := range []struct{ outer, line, want string }{
		{"", "aws --profile p eks get-token --cluster-name=demo --output json --role-arn " + role,
			"cluster_name=demo profile=p role_arn=" + role + " session_name=EKSGetTokenAuth"},
		{"AWS_REGION=outer", "AWS_PROFILE=p AWS_REGION=own aws eks get-token --cluster-name demo", "cluster_name=demo profile=p region=own"},
		{"AWS_ACCESS_KEY_ID=k", "AWS_PROFILE=p aws eks get-token --cluster-name demo", "cluster_name=demo"},
		{"", "aws-iam-authenticator token -i a.example.com -s me -r " + role, "cluster_name=a.example.com session_name=me role_arn=" + role},
		{"", "gke-gcloud-auth-plugin", ""},
		{gcloudFile + "=pool.json", "gke-gcloud-auth-plugin --impersonate_service_account=a@b", "credentials_file=pool.json impersonate=a@b"},
		{"AZURE_CLIENT_ID=variable ARM_CLIENT_SECRET=other", "kubelogin get-token -l spn --server-id s --client-id flag --client-secret x -t t",
			"login=spn server_id=s client_id=variable client_secret=x tenant_id=t"},
		{"ARM_CLIENT_ID=arm AZURE_CLIENT_ID=other", "kubelogin get-token --login=msi --server-id s --use-azurerm-env-vars",
			"login=msi server_id=s client_id=arm"},
		{"AZURE_CLIENT_ID=other", "kubelogin get-token --login azurecli --server-id s", "login=azurecli server_id=s"},
	} {
		in, command := st.Input(t, nil, append(strings.Fields(c.outer), "HOME=/nowhere")...), commandOf(c.line)
		p, keys, ok := parse(command)
		if ok {
			_, ok = p.complete(keys, in.Env, command.Environment(in.Env))
		}
		got, want := spec.Schema{{Keys: p.kind.Keys}}.Only(keys), commandOf(c.want+" end").Env
		if !ok || !maps.Equal(got, want) {
			t.Errorf("%s: got %v, %t", c.line, got, ok)
		}
	}
}

func TestAnythingElseIsAMissingProgram(t *testing.T) {
	for _, c := range []struct{ outer, line string }{
		{"", "aws eks get-token --cluster-name demo --endpoint-url https://example.com"},
		{"", "aws eks update-kubeconfig --cluster-name demo"},
		{"", "aws eks get-token --cluster-name demo --role-arn not-a-role"},
		{"", "./bin/aws eks get-token --cluster-name demo"},
		{"", "AWS_ROLE_ARN=r aws eks get-token --cluster-name demo"},
		{"DEFAULT_ROLE=r", "aws-iam-authenticator token -i demo"},
		{"CLOUDSDK_CORE_ACCOUNT=ann", "gke-gcloud-auth-plugin"},
		{"CLOUDSDK_CONFIG=signed-in", "gke-gcloud-auth-plugin"},
		{"", "kubelogin get-token --oidc-issuer-url https://example.com"},
		{"", "kubelogin get-token --server-id s --login interactive"},
		{"", "kubelogin get-token --server-id s --pop-enabled"},
	} {
		in := st.Input(t, nil, append(strings.Fields(c.outer), "HOME=/nowhere")...)
		st.Write(t, in, "signed-in/active_config", "work\n")
		st.Write(t, in, "signed-in/configurations/config_work", "[core]\naccount = ann@example.com\n")
		_, err := Open(commandOf(c.line), in)
		st.Reports(t, err, 2, "cannot be run")
	}
}

func TestAnInstalledProgramRuns(t *testing.T) {
	in := st.Input(t, nil, "GOOGLE_APPLICATION_CREDENTIALS=key.json", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT=only-terraform@example.com")
	in.Env.Vars = append(in.Env.Vars, "HOME="+in.Env.Dir, "PATH="+in.Env.Dir)
	for _, want := range []string{"Google account of the credentials", "plugin gke-gcloud-auth-plugin"} {
		id, err := Open(commandOf("gke-gcloud-auth-plugin"), in)
		if err != nil || id.Label != want {
			t.Errorf("got %q, %v; want %q", id.Label, err, want)
		}
		st.Write(t, in, "gke-gcloud-auth-plugin", "#!/bin/sh\n")
	}
}
