//go:build unix

package eks

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	st "github.com/kubemint/kubemint/internal/auth/source/sourcetest"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// isolate gives this process no AWS variables but the given ones. It reaches only a mock of STS, and no instance role.
func isolate(t *testing.T, vars ...string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	own := []string{"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL_STS=" + st.ServePlain(t, fakeSTS)}
	for _, entry := range slices.Concat(own, vars) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// fakeSTS names a session's key after its role and whoever asked for it.
func fakeSTS(w http.ResponseWriter, r *http.Request) {
	_, caller, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	caller, _, _ = strings.Cut(caller, "/")
	fmt.Fprintf(w, `<%sResponse><%[1]sResult><Credentials><AccessKeyId>%s-by-%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
		<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		r.FormValue("Action"), path.Base(r.FormValue("RoleArn")),
		caller+r.FormValue("WebIdentityToken")+r.FormValue("ExternalId")+r.FormValue("Tags.member.1.Value")+r.FormValue("SourceIdentity"))
}

// input has the file config in its folder, with these settings for the default profile.
func input(t *testing.T, s spec.Spec, profile string, vars ...string) source.Input {
	vars = slices.Concat(os.Environ(), []string{"AWS_CONFIG_FILE=config"}, vars)
	in := st.Input(t, spec.Spec{"cluster_name": "demo", "region": "eu-west-1"}.With(s), vars...)
	st.Write(t, in, "config", "[default]\n"+profile)
	return in
}

func keys(id string) string { return "aws_access_key_id=" + id + "\naws_secret_access_key=s\n" }

func signedBy(t *testing.T, in source.Input, want string) {
	t.Helper()
	token, err := st.Mint(t, Kind, in)
	address, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "k8s-aws-v1."))
	if err != nil || !strings.Contains(string(address), "X-Amz-Credential="+url.QueryEscape(want+"/")) {
		t.Errorf("got %s, %v; want it signed by %s", address, err, want)
	}
}

// fakeEKS describes a cluster, with these further fields.
func fakeEKS(fields string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"cluster": {"endpoint": "https://%s.invalid"%s}}`, path.Base(r.URL.Path), fields)
	}
}

func looksUp(t *testing.T, in source.Input) {
	t.Helper()
	cluster, err := lookUp(t.Context(), in)
	if err != nil || cluster.Server != "https://demo.invalid" {
		t.Errorf("the lookup gave %q, %v", cluster.Server, err)
	}
}

func TestTwoAccountsInTwoFoldersAtOnce(t *testing.T) {
	isolate(t)
	var group sync.WaitGroup
	for _, name := range []string{"ann", "ben"} {
		web := input(t, nil, "role_arn=arn:aws:iam::1:role/web\nweb_identity_token_file=jwt\n")
		st.Write(t, web, "jwt", name)
		file := input(t, nil, keys(name))
		vars := input(t, nil, keys("other"), "AWS_ACCESS_KEY_ID="+name, "AWS_SECRET_ACCESS_KEY=s")
		group.Go(func() { signedBy(t, web, "web-by-"+name) })
		group.Go(func() { signedBy(t, file, name) })
		group.Go(func() { signedBy(t, vars, name) })
	}
	group.Wait()
}

func TestVariablesThatTheSDKWouldNotSee(t *testing.T) {
	isolate(t)
	_, err := open(input(t, nil, "", "AWS_PROFILE=other"))
	st.Reports(t, err, 2, "Set AWS_PROFILE for the whole process")
	if !errors.Is(err, source.ErrOtherEnv) {
		t.Error(err)
	}
}

func TestAProfilesTokenFileIsInTheKey(t *testing.T) {
	isolate(t)
	in := input(t, nil, "web_identity_token_file = jwt\n")
	in.Env.Vars = append(in.Env.Vars, "AWS_CONFIG_FILE="+in.Env.Abs("config"))
	st.Rereads(t, Kind, in, "jwt")
}

func TestAPipeIsReadOnceAndServesEveryCall(t *testing.T) {
	isolate(t, "AWS_ENDPOINT_URL_EKS="+st.ServePlain(t, fakeEKS("")))
	for _, account := range []string{"ADMIN", "READONLY"} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(writer, "[default]\n", keys(account))
		_ = writer.Close()
		in := input(t, nil, keys("FALLBACK"), fmt.Sprint("AWS_SHARED_CREDENTIALS_FILE=/dev/fd/", reader.Fd()))
		if st.Open(t, Kind, in).Key().String() != cachekey.Off {
			t.Error("the cache is on")
		}
		looksUp(t, in)
		signedBy(t, in, account)
		signedBy(t, in, account)
		_ = reader.Close()
	}
	st.Fails(t, Kind, input(t, nil, keys("FALLBACK"), "AWS_SHARED_CREDENTIALS_FILE=/dev/fd/999"), 2, "not open in this process")
}

func TestCredentialProcess(t *testing.T) {
	isolate(t, "KUBEMINT_SPEC=leaked")
	in := input(t, nil, "role_arn=arn:aws:iam::1:role/outer\nexternal_id=+id\nsource_profile=base\n"+
		"[profile base]\ncredential_process=./keys\n", "WHO=ann")
	st.Write(t, in, "keys", `#!/bin/sh
echo '{"Version": 1, "AccessKeyId": "'$WHO$KUBEMINT_SPEC'", "SecretAccessKey": "s"}'`)
	signedBy(t, in, "outer-by-ann+id")
	if st.Open(t, Kind, in).Key().WhyOpaque() == "" {
		t.Error("the helper's credential would be kept between runs")
	}
	st.Fails(t, Kind, input(t, spec.Spec{"exec_timeout": "50ms"}, "credential_process=exec sleep 5\n"), 1, "in 50ms, which is exec_timeout")
	report := st.Fails(t, Kind, input(t, nil, "credential_process=echo MARKED\n"), 1, "gave no credentials")
	if strings.Contains(report.String(), "MARKED") {
		t.Error(report)
	}
}

func TestAContainersKeysLastToTheirEnd(t *testing.T) {
	end := time.Now().Add(280 * time.Second).Truncate(time.Second)
	address := st.ServePlain(t, func(w http.ResponseWriter, r *http.Request) {
		st.Respond(w, http.StatusOK, st.Object{"AccessKeyId": r.Header.Get("Authorization"), "SecretAccessKey": "s", "Expiration": end})
	})
	isolate(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+address, containerTokenVar+"=token")
	in := input(t, nil, "")
	st.Write(t, in, "token", "pod")
	signedBy(t, in, "pod")
	c, err := st.Open(t, Kind, in).Source.Credential(t.Context())
	if err != nil || !c.Expiry.Equal(end) {
		t.Errorf("the token ends at %s, not %s: %v", c.Expiry, end, err)
	}
}

func TestTheLookUpHonoursTheProfile(t *testing.T) {
	isolate(t)
	address, ca := st.Serve(t, fakeEKS(""))
	for _, endpoint := range []string{"endpoint_url=" + address, "services=own\n[services own]\neks=\n  endpoint_url=" + address} {
		in := input(t, nil, keys("ann")+"ca_bundle=ca.pem\n"+endpoint+"\n")
		st.Write(t, in, "ca.pem", ca)
		c, _ := newCaller(in)
		// First, so that a fault here sends nothing to the real EKS.
		if s, err := c.newSigner(t.Context()); err != nil || s.eksEndpoint != address {
			t.Fatalf("the endpoint is %q: %v", s.eksEndpoint, err)
		}
		looksUp(t, in)
	}
}

func TestOutposts(t *testing.T) {
	isolate(t, "AWS_ENDPOINT_URL_EKS="+st.ServePlain(t, fakeEKS(`, "id": "the-id", "outpostConfig": {}`)))
	in := input(t, nil, keys("ann"))
	_, err := lookUp(t.Context(), in)
	st.Reports(t, err, 2, `cluster_id = "the-id"`)
	in.Spec["cluster_id"] = "the-id"
	looksUp(t, in)

	c, _ := newCaller(in)
	got, err := c.Credential(t.Context())
	s, _ := c.newSigner(t.Context())
	want, _ := s.token(t.Context(), "the-id", got.Expiry.Add(-tokenLife))
	if err != nil || got.Token != want.Token {
		t.Errorf("the token does not name the ID: %v", err)
	}
}

func TestAMissingSessionNeedsAPerson(t *testing.T) {
	isolate(t)
	st.Fails(t, Kind, input(t, nil, "login_session=arn:aws:iam::1:user/ann\n"), 3, "Run: aws login --profile default")
	sso := "sso_start_url=https://work.invalid\nsso_region=eu-west-1\nsso_account_id=1\nsso_role_name=Admin\n"
	st.Fails(t, Kind, input(t, nil, sso), 3, "Run: aws sso login --profile default")
}

func TestABusySTS(t *testing.T) {
	var calls atomic.Int64
	isolate(t, "AWS_ENDPOINT_URL_STS="+st.ServePlain(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) > 1 {
			w.Header().Set("Retry-After", "3600")
		}
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	report := st.Fails(t, Kind, input(t, spec.Spec{"role_arn": "arn:aws:iam::1:role/r"}, keys("ann")), 1, "429", "Try again later")
	if !report.Outage || calls.Load() != 2 {
		t.Errorf("%+v after %d calls", report.Class, calls.Load())
	}
}

func TestTheSourceTakesWhatTheAWSProviderTakes(t *testing.T) {
	isolate(t)
	const roles = "arn:aws:iam::1:role/"
	chain := `[{"role_arn": "` + roles + `hub", "tags": {"team": "T"}, "source_identity": "S"}, {"role_arn": null},
		{"role_arn": "` + roles + `spoke", "external_id": "E"}]`
	for want, s := range map[string]spec.Spec{
		"KEY":                         {"aws_access_key_id": "KEY", "aws_secret_access_key": "s", "profile": "default"},
		"SECOND":                      {"shared_credentials_files": `["first", "second"]`, "profile": "ci"},
		"FIRST":                       {"shared_credentials_files": `["first"]`, "profile": "ci"},
		"web-by-inline":               {"web_identity_role_arn": roles + "web", "web_identity_token": "inline"},
		"last-by-web-by-job":          {"web_identity_role_arn": roles + "web", "web_identity_token_file": "jwt", "role_arn": roles + "last"},
		"spoke-by-hub-by-ENVTSE":      {"assume_role": chain},
		"z-by-spoke-by-hub-by-ENVTSE": {"assume_role": chain, "role_arn": roles + "z"},
		"ENV":                         {"cluster_name": "prod.k8s.example.com"},
	} {
		in := input(t, s, keys("PROFILE"), "AWS_ACCESS_KEY_ID=ENV", "AWS_SECRET_ACCESS_KEY=s")
		if s["profile"] != "" {
			in.Env.Vars = in.Env.Vars.Without("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
		}
		st.Write(t, in, "first", "[ci]\n"+keys("FIRST"))
		st.Write(t, in, "second", "[ci]\n"+keys("SECOND"))
		st.Write(t, in, "jwt", "job\n")
		signedBy(t, in, want)
	}
	st.Rereads(t, Kind, input(t, spec.Spec{"web_identity_role_arn": roles + "web", "web_identity_token_file": "jwt"}, ""), "jwt")
	st.Fails(t, Kind, input(t, spec.Spec{"aws_access_key_id": "KEY"}, ""), 2, "needs aws_secret_access_key")
	st.Fails(t, Kind, input(t, spec.Spec{"web_identity_role_arn": roles + "web"}, ""), 2, "needs web_identity_token")
	if checkRoles(`[{"role": "a"}]`) == nil || checkRoles(`[{"role_arn": "a"}]`) == nil {
		t.Error("a chain with a mistake passes")
	}
}

func TestEachKeyOfAnAccountChangesTheCacheKey(t *testing.T) {
	isolate(t)
	base := spec.Spec{"aws_access_key_id": "KEY", "aws_secret_access_key": "s", "web_identity_role_arn": "a", "web_identity_token": "a"}
	in := input(t, base, "")
	before := st.Open(t, Kind, in).Key().String()
	whole := in.Spec
	for name, value := range map[string]string{
		"aws_access_key_id": "b", "aws_secret_access_key": "b", "aws_session_token": "b", "web_identity_role_arn": "b",
		"web_identity_token": "b", "shared_config_files": `["b"]`, "shared_credentials_files": `["b"]`,
		"assume_role": `[{"role_arn": "arn:aws:iam::1:role/b"}]`,
	} {
		in.Spec = whole.With(spec.Spec{name: value})
		if st.Open(t, Kind, in).Key().String() == before {
			t.Errorf("%s is not in the cache key", name)
		}
	}
}
