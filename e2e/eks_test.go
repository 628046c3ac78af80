//go:build unix

package e2e

import (
	"context"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// awsKeys are the variables of an account. Each stand-in key's secret follows from its ID.
func awsKeys(id string) []string {
	return []string{"AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=secret-of-" + id}
}

func presigned(token string) *url.URL {
	text, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "k8s-aws-v1."))
	u, _ := url.Parse(string(text))
	return u
}

func signerOf(token string) string {
	id, _, _ := strings.Cut(presigned(token).Query().Get("X-Amz-Credential"), "/")
	return id
}

// eksUser stands in for the webhook of a cluster named demo: it signs the request again.
func eksUser(token string) (user string, ok bool) {
	if !strings.HasPrefix(token, "k8s-aws-v1.") {
		return "", false
	}
	u, id := presigned(token), signerOf(token)
	at, _ := time.Parse("20060102T150405Z", u.Query().Get("X-Amz-Date"))
	req, _ := http.NewRequest(http.MethodGet,
		"https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires="+u.Query().Get("X-Amz-Expires"), nil)
	req.Header.Set("x-k8s-aws-id", "demo")
	keys := aws.Credentials{AccessKeyID: id, SecretAccessKey: "secret-of-" + id, SessionToken: u.Query().Get("X-Amz-Security-Token")}
	want, _, _ := v4.NewSigner().PresignHTTP(context.Background(), keys, req,
		"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "sts", "eu-west-1", at)
	return id, want == u.String()
}

// withAWS adds STS, whose sessions last five minutes, and EKS.
func (s *cloud) withAWS() *cloud {
	s.HandleFunc("POST sts.eu-west-1.amazonaws.com/", func(w http.ResponseWriter, r *http.Request) {
		action, role := r.FormValue("Action"), filepath.Base(r.FormValue("RoleArn"))
		if role == "guarded" && r.FormValue("ExternalId") != "agreed" {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDenied</Code>`+
				`<Message>not authorized to perform sts:AssumeRole</Message></Error></ErrorResponse>`)
			return
		}
		fmt.Fprintf(w, `<%sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>secret-of-%[2]s</SecretAccessKey>
			<SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			action, role+"-"+r.FormValue("RoleSessionName")+r.FormValue("WebIdentityToken"),
			time.Now().Add(5*time.Minute).UTC().Format(time.RFC3339))
	})
	s.HandleFunc("GET eks.eu-west-1.amazonaws.com/clusters/{name}", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/eks/aws4_request"):
			respond(w, http.StatusForbidden, object{"message": "Missing Authentication Token"})
		case r.PathValue("name") != "demo":
			respond(w, http.StatusNotFound, object{"message": "No cluster found for name: " + r.PathValue("name")})
		default:
			respond(w, http.StatusOK, object{"cluster": object{"status": "ACTIVE", "endpoint": s.Host(),
				"certificateAuthority": object{"data": []byte(s.CA.Certificate)}}})
		}
	})
	return s
}

var demo = query{"cluster_name": "demo", "region": "eu-west-1"}

func TestEKSTokensHaveTheFormOfTheCLIs(t *testing.T) {
	t.Parallel()
	m := newMachine(t).with(awsKeys("AKID")...)
	form := func(token string) query {
		u := presigned(token)
		fields := query{"prefix": token[:11], "url": u.Scheme + "://" + u.Host + u.Path}
		for name, values := range u.Query() {
			fields[name] = strings.Join(values, ",")
		}
		// What depends on the moment is compared by its length.
		scope := strings.Split(fields["X-Amz-Credential"], "/")
		return fields.with("X-Amz-Credential", strings.Join(slices.Delete(scope, 1, 2), "/"),
			"X-Amz-Date", fmt.Sprint(len(fields["X-Amz-Date"])), "X-Amz-Signature", fmt.Sprint(len(fields["X-Amz-Signature"])))
	}
	for region, env := range map[string]string{"us-east-1": "AWS_SESSION_TOKEN=a/b+c=", "cn-north-1": "A=", "us-gov-west-1": "A=",
		"eusc-de-east-1": "A=", "us-east-2": "AWS_USE_FIPS_ENDPOINT=true"} {
		theirs := m.with(env).run("aws", "eks", "get-token", "--cluster-name=demo", "--output=json", "--region="+region).token()
		equal(t, "the token in "+region, form(m.with(env, "PATH=").mint(demo.with("region", region)).token()), form(theirs))
	}
}

func TestEKSLooksTheClusterUpOnce(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withAWS()
	m := s.m.with(awsKeys("admin-aws")...)
	result := m.external(demo).result()
	equal(t, "host and CA", []string{result["host"], result["cluster_ca_certificate"]}, []string{s.Host(), s.CA.Certificate})
	equal(t, "user", m.whoami(result["kubeconfig_path"]).ok(), "admin-aws")
	equal(t, "after a switch of account", m.with(awsKeys("other")...).whoami(result["kubeconfig_path"]).ok(), "other")
	equal(t, "look-ups", s.count("/clusters/"), 1)

	s.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "app"}}`)
	path := m.external(query{"cluster_name": "arn:aws:eks:eu-west-1:123456789012:cluster/demo", "service_account": s.namespace +
		"/app"}).result()["kubeconfig_path"]
	m.run("kubemint", "cache", "clear").ok()
	contains(t, m.whoami(path).ok(), s.namespace+":app")
	equal(t, "with both given", m.who(s.query().with("cluster_name", "demo", "region", "eu-west-1")), "admin-aws")
	equal(t, "look-ups", s.count("/clusters/"), 2)

	m.external(demo.with("cluster_name", "typo")).fails(1, "No cluster found for name: typo", "Check cluster_name")
	m.external(query{"cluster_name": "demo"}).fails(2, "needs region")
	s.m.external(demo).fails(1, "no credentials were found")
}

func TestEKSFollowsTheChain(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withAWS()
	m := s.m.with(awsKeys("ENV")...)
	profile := func(id string) {
		m.write(filepath.Join(m.home, ".aws/credentials"), "[named]\naws_access_key_id="+id+"\naws_secret_access_key=secret-of-"+id)
	}
	profile("FIRST")
	equal(t, "with no profile", signerOf(m.mint(demo).token()), "ENV")
	equal(t, "with a profile", signerOf(m.mint(demo.with("profile", "named")).token()), "FIRST")
	profile("SECOND")
	equal(t, "with that profile changed", signerOf(m.mint(demo.with("profile", "named")).token()), "SECOND")
	m.mint(demo.with("profile", "missing")).fails(2, `no AWS profile "missing"`)

	guarded := demo.with("role_arn", "arn:aws:iam::123456789012:role/guarded")
	m.mint(guarded).fails(1, "AccessDenied", "external_id")
	equal(t, "calls for a refusal", s.count("sts."), 1)
	assumed := m.mint(guarded.with("external_id", "agreed", "session_name", "ci")).credential().Status
	equal(t, "with a role", signerOf(assumed.Token), "guarded-ci")
	if left := time.Until(assumed.ExpirationTimestamp); left > 5*time.Minute {
		t.Errorf("a token from a session of five minutes is said to last %s", left)
	}

	web := s.m.with("AWS_ROLE_ARN=arn:aws:iam::123456789012:role/web", "AWS_ROLE_SESSION_NAME=as-",
		"AWS_WEB_IDENTITY_TOKEN_FILE="+m.path("jwt"))
	for _, subject := range []string{"one", "two"} {
		m.write("jwt", subject)
		equal(t, "with web identity", signerOf(web.mint(demo).token()), "web-as-"+subject)
	}
	web.with("AWS_ENDPOINT_URL_STS=http://sts.example.com").mint(demo).fails(1, "must be an https URL")

	m.write(filepath.Join(m.home, ".aws/config"), "[profile sso]\nsso_session=work\nsso_account_id=1\nsso_role_name=Admin\n"+
		"[sso-session work]\nsso_region=eu-west-1\nsso_start_url=https://work.example.com/start\n"+
		"[profile leaky]\ncredential_process=echo SECRET-OUTPUT\n")
	lacks(t, "the error", m.with("PATH=/bin").mint(demo.with("profile", "leaky")).fails(1, "credential_process").stderr, "SECRET-OUTPUT")
	m.mint(demo.with("profile", "sso")).fails(3, "aws sso login --profile sso")
	m.write(filepath.Join(m.home, fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("work")))),
		`{"accessToken": "portal", "expiresAt": "2100-01-01T00:00:00Z"}`)
	var busy atomic.Bool
	s.HandleFunc("GET portal.sso.eu-west-1.amazonaws.com/federation/credentials", func(w http.ResponseWriter, r *http.Request) {
		if !busy.Swap(true) {
			respond(w, http.StatusTooManyRequests, object{})
			return
		}
		respond(w, http.StatusOK, object{"roleCredentials": object{"accessKeyId": "SSO-" + r.FormValue("role_name"), "secretAccessKey": "x",
			"sessionToken": "y", "expiration": time.Now().Add(time.Hour).UnixMilli()}})
	})
	equal(t, "with SSO", signerOf(m.mint(demo.with("profile", "sso")).token()), "SSO-Admin")
}

func TestEKSKeysFromAPipe(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for _, account := range []string{"ADMIN", "READONLY"} {
		m.write("keys", "[default]\naws_access_key_id="+account+"\naws_secret_access_key=secret")
		out := m.run("bash", "-c", "AWS_SHARED_CREDENTIALS_FILE=<(cat keys) kubemint credential --cluster-name=demo --region=eu-west-1")
		equal(t, "signer", signerOf(out.token()), account)
	}
}

func TestARecipeKeepsItsExecBlocksVariables(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t).with(awsKeys("outer")...)
	env := query{"AWS_ACCESS_KEY_ID": "inner", "AWS_SECRET_ACCESS_KEY": "secret-of-inner"}
	q := c.query("command", "kubemint", "args", `["credential", "--cluster-name=demo", "--region=eu-west-1"]`)
	equal(t, "users", []string{m.who(q.with("env", env.String())), m.who(q)}, []string{"inner", "outer"})
}

// The machine of a cloud has an empty PATH.
func TestAMissingAWSProgramIsNotNeeded(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withAWS()
	m := s.m.with(awsKeys("ENV")...)
	const role = "arn:aws:iam::123456789012:role/deployer"
	args := []string{"eks", "get-token", "--cluster-name", "demo", "--region", "eu-west-1", "--role-arn", role}
	exec := func(command string, args ...string) query {
		return s.query("command", command, "args", string(must(json.Marshal(args))(t)))
	}
	theirs := m.with("PATH="+os.Getenv("PATH"), "AWS_CA_BUNDLE="+m.write("ca.pem", s.CA.Certificate)).run("aws", args...).token()
	equal(t, "the user, beside the real CLI's", m.who(exec("aws", args...)), signerOf(theirs))
	equal(t, "the authenticator's user", m.who(exec("aws-iam-authenticator", "token", "-i", "demo", "--region", "eu-west-1")), "ENV")
	m.external(exec("aws", append(args, "--no-verify-ssl")...)).fails(2, `"aws" cannot be run`)
}
