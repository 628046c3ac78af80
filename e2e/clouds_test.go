//go:build unix && clouds

package e2e

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A cloudStack is a project with the real aws and google providers, a cluster of its own, and mocks of both clouds' token services.
// A token's lifetime ends when the file `expiry` is touched, so that no test races a clock.
type cloudStack struct {
	project
	cloud  *cloud
	expiry string
}

func newCloudStack(t *testing.T, engine string) cloudStack {
	s := cloudStack{project: providerProject(t, engine, "test")}
	s.expiry = s.path("../expiry")
	c := ownCluster(t)
	c.Recognise = s.userOf
	check(t, c.Start(context.Background()))
	s.cloud = newCloud(c.withNamespace())
	s.mockAWS()
	s.mockGoogle()
	throughProxy := slices.DeleteFunc(slices.Clone(s.cloud.m.env), func(entry string) bool {
		return !strings.HasPrefix(entry, "HTTP") && !strings.HasPrefix(entry, "SSL_")
	})
	// No cloud's CLI is on this PATH.
	s.project = s.on(s.cloud.cluster, "").with(throughProxy...).with("PATH=/usr/bin:/bin", "TF_VAR_expire="+s.expireCommand())
	s.write("variables.tf", `
variable "host" {}
variable "ca" {}
variable "namespace" {}
variable "expire" {}`)
	return s
}

// An EKS token has its time in whole seconds, and the API server trusts a good token for ten more.
func (s cloudStack) expireCommand() string { return "sleep 1; touch " + s.expiry + "; sleep 11" }

func (s cloudStack) expired(issued time.Time) bool {
	info, err := os.Stat(s.expiry)
	return err == nil && issued.Before(info.ModTime())
}

// userOf is the cluster's token webhook. The key of a role's session is "ROLE--SESSION", and a Google token is "ya29.TIME.ACCOUNT".
func (s cloudStack) userOf(token string) (string, bool) {
	if parts := strings.SplitN(token, ".", 3); len(parts) == 3 && parts[0] == "ya29" {
		issued, _ := strconv.ParseInt(parts[1], 10, 64)
		return parts[2], !s.expired(time.Unix(0, issued))
	}
	key, ok := eksUser(token)
	if !ok {
		return "", false
	}
	issued, _ := time.Parse("20060102T150405Z", presigned(token).Query().Get("X-Amz-Date"))
	user, _, _ := strings.Cut(key, "--")
	return user, !s.expired(issued)
}

func eksToken(address string) string {
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(address))
}

// creators returns creatorsInOrder without repeats.
func (c cluster) creators() []string { return slices.Compact(c.creatorsInOrder()) }

func callerARN(key string) string {
	if role, session, assumed := strings.Cut(key, "--"); assumed {
		return "arn:aws:sts::123456789012:assumed-role/" + role + "/" + session
	}
	return "arn:aws:iam::123456789012:user/" + key
}

func (s cloudStack) mockAWS() {
	s.cloud.HandleFunc("GET sts.eu-west-1.amazonaws.com/", func(w http.ResponseWriter, r *http.Request) {
		token := eksToken("https://" + r.Host + r.RequestURI)
		if _, ok := s.userOf(token); !ok || r.Header.Get("X-K8s-Aws-Id") != "demo" {
			respond(w, http.StatusForbidden, object{"Error": object{"Code": "SignatureDoesNotMatch"}})
			return
		}
		result := object{"GetCallerIdentityResult": object{"Arn": callerARN(signerOf(token))}}
		respond(w, http.StatusOK, object{"GetCallerIdentityResponse": result})
	})
	s.cloud.HandleFunc("POST sts.eu-west-1.amazonaws.com/", func(w http.ResponseWriter, r *http.Request) {
		_, caller, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		caller, _, _ = strings.Cut(caller, "/")
		action, role := r.FormValue("Action"), path.Base(r.FormValue("RoleArn"))
		result := fmt.Sprintf(`<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>secret-of-%[1]s</SecretAccessKey>
			<SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials>`,
			role+"--"+r.FormValue("RoleSessionName"), time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
		// The trust policies of a chain.
		denied := role == "web" && r.FormValue("WebIdentityToken") != "job-token" ||
			role == "hub" && (!strings.HasPrefix(caller, "web--") || r.FormValue("Tags.member.1.Value") != "platform") ||
			role == "admin-spoke" && (!strings.HasPrefix(caller, "hub--") || r.FormValue("ExternalId") != "agreed")
		switch {
		case action == "GetCallerIdentity":
			result = "<Arn>" + callerARN(caller) + "</Arn><Account>123456789012</Account>"
		case denied:
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>`)
			return
		}
		fmt.Fprintf(w, `<%sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>`, action, result)
	})
}

func (s cloudStack) mockGoogle() {
	tokenOf := func(account string) string { return fmt.Sprintf("ya29.%d.%s", time.Now().UnixNano(), account) }
	s.cloud.HandleFunc("POST oauth2.googleapis.com/token", func(w http.ResponseWriter, r *http.Request) {
		claims := jwt.MapClaims{}
		_, err := jwt.ParseWithClaims(r.FormValue("assertion"), claims, func(*jwt.Token) (any, error) { return rsaKey().Public(), nil })
		if err != nil {
			respond(w, http.StatusBadRequest, object{"error": "invalid_grant"})
			return
		}
		respond(w, http.StatusOK, object{"access_token": tokenOf(claims["iss"].(string)), "expires_in": 3600, "token_type": "Bearer"})
	})
	const impersonation = "POST iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/{call}"
	s.cloud.HandleFunc(impersonation, func(w http.ResponseWriter, r *http.Request) {
		account := strings.TrimSuffix(r.PathValue("call"), ":generateAccessToken")
		respond(w, http.StatusOK, object{"accessToken": tokenOf(account), "expireTime": time.Now().Add(time.Hour).UTC().Format(time.RFC3339)})
	})
	s.cloud.HandleFunc("POST oauth2.googleapis.com/tokeninfo", func(w http.ResponseWriter, r *http.Request) {
		account, ok := s.userOf(r.FormValue("access_token"))
		if !ok {
			respond(w, http.StatusBadRequest, object{"error": "invalid_token"})
			return
		}
		respond(w, http.StatusOK, object{"email": account})
	})
	s.cloud.HandleFunc("openidconnect.googleapis.com/", func(w http.ResponseWriter, _ *http.Request) { respond(w, http.StatusOK, object{}) })
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey())})
	s.write("key.json", string(must(json.Marshal(object{"type": "service_account", "client_email": "admin-key@example.com",
		"private_key": string(private), "token_uri": "https://oauth2.googleapis.com/token"}))(s.t)))
}

func kubernetesWith(settings string) string {
	return "provider \"kubernetes\" {\nhost = var.host\ncluster_ca_certificate = var.ca\n" + settings + "\n}\n"
}

func awsWith(settings string) string {
	return "provider \"aws\" {\nregion = \"eu-west-1\"\n" + settings + "\n}\n" + `data "aws_eks_cluster_auth" "main" { name = "demo" }` + "\n"
}

const (
	eksTokenLine    = "token = data.aws_eks_cluster_auth.main.token"
	googleTokenLine = "token = data.google_client_config.me.access_token"
	googleConfig    = `data "google_client_config" "me" {}` + "\n"
	assumeDeployer  = `assume_role { role_arn = "arn:aws:iam::123456789012:role/admin-deployer" }`
)

// A cloudShape is a stack that is wired directly, and the user that the cluster sees.
type cloudShape struct {
	name, engine, text, user string
	env                      []string
}

func eachShape(t *testing.T, shapes []cloudShape, test func(s cloudStack, shape cloudShape)) {
	t.Parallel()
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			s := newCloudStack(t, shape.engine)
			s.project = s.with(shape.env...)
			s.write("main.tf", shape.text)
			test(s, shape)
		})
	}
}

func plainShapes() []cloudShape {
	return []cloudShape{
		{"aws role", "terraform", awsWith(assumeDeployer) + kubernetesWith(eksTokenLine), "admin-deployer", awsKeys("runner")},
		{"google variable and no block", "tofu", googleConfig + kubernetesWith(googleTokenLine), "admin-key@example.com",
			[]string{"GOOGLE_CREDENTIALS=key.json"}},
	}
}

// afterExpiries is a chain of ConfigMaps that follows the one named first, before each of which every token so far expires.
func afterExpiries(names ...string) (text string) {
	previous := "kubernetes_config_map_v1.first"
	for _, name := range names {
		text += fmt.Sprintf(`
resource "terraform_data" %q {
  depends_on = [%s]
  provisioner "local-exec" { command = var.expire }
}`, name, previous) + configMap(name, "depends_on = [terraform_data."+name+"]")
		previous = "kubernetes_config_map_v1." + name
	}
	return text
}

func TestCloudAnAdoptedApplyOutlivesItsTokens(t *testing.T) {
	eachShape(t, plainShapes(), func(s cloudStack, shape cloudShape) {
		s.write("first.tf", configMap("first", ""))
		s.write("long.tf", afterExpiries("a", "b", "c"))
		s.init().apply().fails(1, "Unauthorized")
		equal(s.t, "the user, wired directly", s.cloud.creators(), []string{shape.user})

		s.write("long.tf", afterExpiries("d", "e", "f"))
		s.adopt().tf("plan", "-out=saved.tfplan").ok()
		s.run("sh", "-c", s.expireCommand()).ok()
		lacks(s.t, "the apply", s.tf("apply", "saved.tfplan").ok(), "not renewed")
		equal(s.t, "ConfigMaps", s.cloud.configMaps(), []string{"d", "e", "f", "first"})
		equal(s.t, "the users", s.cloud.creators(), []string{shape.user})
		s.planIsEmpty()
	})
}

func TestCloudTheTokenExpiresBeforeTheClusterExists(t *testing.T) {
	shapes := plainShapes()
	shapes[0].engine, shapes[1].engine = "tofu", "terraform"
	eachShape(t, shapes, func(s cloudStack, shape cloudShape) {
		stack := strings.Replace(shape.text, "var.host", "terraform_data.cluster.output.host", 1)
		s.write("main.tf", stack+configMap("first", "")+`
variable "tag" { default = "first" }
resource "terraform_data" "cluster" {
  input = { host = var.host, tag = var.tag }
  provisioner "local-exec" { command = var.expire }
}`)
		lacks(s.t, "the apply", s.adopt().apply().ok(), "not renewed")

		// A change to the cluster now defers the token too, so the plan has only the source.
		s.wipe()
		deferred := strings.NewReplacer(`"demo" }`, "\"demo\"\ndepends_on = [terraform_data.cluster]\n}", `"main" { name`, "\"main\" {\nname",
			`"me" {}`, `"me" { depends_on = [terraform_data.cluster] }`)
		s.write("main.tf", deferred.Replace(contents(s.path("main.tf")))+configMap("second", ""))
		contains(s.t, s.apply("-var=tag=second").ok(), "will be read during apply")
		equal(s.t, "ConfigMaps", s.cloud.configMaps(), []string{"first", "second"})
		equal(s.t, "the users", s.cloud.creators(), []string{shape.user})
	})
}

func TestCloudAdoptKeepsTheIdentity(t *testing.T) {
	const role, robot = "arn:aws:iam::123456789012:role/", "admin-robot@example.iam.gserviceaccount.com"
	eachShape(t, []cloudShape{
		{"google key and the impersonation variable", "terraform",
			`provider "google" { credentials = file("key.json") }` + "\n" + googleConfig + kubernetesWith(googleTokenLine),
			robot, []string{"GOOGLE_IMPERSONATE_SERVICE_ACCOUNT=" + robot}},
		{"google token of a service account", "terraform", `
provider "google" { credentials = "key.json" }
data "google_service_account_access_token" "robot" {
  target_service_account = "admin-robot@example.iam.gserviceaccount.com"
  scopes                 = ["userinfo-email", "cloud-platform"]
}
` + kubernetesWith("token = data.google_service_account_access_token.robot.access_token"), robot, nil},
		{"aws web identity and a chain", "tofu", awsWith(`
assume_role_with_web_identity {
  role_arn           = "`+role+`web"
  web_identity_token = var.jwt
}
assume_role {
  role_arn = "`+role+`hub"
  tags     = { team = "platform" }
}
dynamic "assume_role" {
  for_each = ["admin-spoke"]
  content {
    role_arn    = "`+role+`${assume_role.value}"
    external_id = "agreed"
  }
}`) + `variable "jwt" {}` + "\n" + kubernetesWith(eksTokenLine), "admin-spoke", []string{"TF_VAR_jwt=job-token"}},
		{"aws keys in the block", "terraform",
			awsWith("access_key = \"admin-key\"\nsecret_key = var.key") + `variable "key" {}` + "\n" + kubernetesWith(eksTokenLine),
			"admin-key", append(awsKeys("admin-runner"), "TF_VAR_key=secret-of-admin-key")},
	}, func(s cloudStack, shape cloudShape) {
		s.write("first.tf", configMap("first", ""))
		s.init().apply().ok()
		equal(s.t, "the user, wired directly", s.cloud.creators(), []string{shape.user})
		s.write("second.tf", afterExpiries("adopted"))
		lacks(s.t, "the apply", s.adopt().apply().ok(), "not renewed")
		equal(s.t, "ConfigMaps", s.cloud.configMaps(), []string{"adopted", "first"})
		equal(s.t, "the users", s.cloud.creators(), []string{shape.user})
	})
}

func TestCloudARoleThatChangesAfterAdoptionIsFollowed(t *testing.T) {
	eachShape(t, plainShapes()[:1], func(s cloudStack, _ cloudShape) {
		s.write("first.tf", configMap("first", ""))
		s.adopt().apply().ok()
		s.write("main.tf", strings.Replace(contents(s.path("main.tf")), "admin-deployer", "admin-successor", 1)+configMap("second", ""))
		contains(s.t, s.apply().ok(), "The token is not renewed", "assumed-role/admin-successor", "assumed-role/admin-deployer")
		equal(s.t, "the users", s.cloud.creatorsInOrder(), []string{"admin-deployer", "admin-successor"})
	})
}

func TestCloudATokenThatIsTurnedOffLeavesTheKubeconfigsUser(t *testing.T) {
	shape := cloudShape{name: "google", engine: "terraform", env: []string{"GOOGLE_CREDENTIALS=key.json"}, text: `
data "google_client_config" "me" { count = 0 }
provider "kubernetes" {
  config_path = "kubeconfig"
  token       = try(data.google_client_config.me[0].access_token, null)
}`}
	eachShape(t, []cloudShape{shape}, func(s cloudStack, _ cloudShape) {
		s.write("kubeconfig", s.cloud.kubeconfigFor("admin-file"))
		s.write("first.tf", configMap("direct", ""))
		s.init().apply().ok()
		s.write("second.tf", configMap("adopted", ""))
		s.adopt().apply().ok()
		equal(s.t, "the users", s.cloud.creatorsInOrder(), []string{"admin-file", "admin-file"})
		equal(s.t, "questions to Google", s.cloud.count("tokeninfo"), 0)
	})
}
