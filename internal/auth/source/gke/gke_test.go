package gke

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	st "github.com/kubemint/kubemint/internal/auth/source/sourcetest"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// fakeGoogle names each token after the proof that it was given for. It is this process's metadata server too.
func fakeGoogle(t *testing.T) string {
	address := st.ServePlain(t, func(w http.ResponseWriter, r *http.Request) {
		user := r.FormValue("refresh_token") + r.FormValue("subject_token")
		switch {
		case strings.HasPrefix(r.URL.Path, "/computeMetadata"):
			user = "the-vm"
		case strings.HasSuffix(r.URL.Path, ":generateAccessToken"):
			st.Respond(w, http.StatusOK, st.Object{"accessToken": "impersonated by " + r.Header.Get("Authorization")})
			return
		case user == "revoked":
			st.Respond(w, http.StatusBadRequest, st.Object{"error": "invalid_grant"})
			return
		}
		st.Respond(w, http.StatusOK, st.Object{"access_token": user, "expires_in": 3600, "token_type": "Bearer"})
	})
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(address, "http://"))
	return address
}

func person(address, name string) string {
	return fmt.Sprintf(`{"type": "authorized_user", "client_id": "gcloud", "token_uri": %q, "refresh_token": %q}`, address, name)
}

func federation(address string) string {
	return fmt.Sprintf(`{"type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": %q,
		"credential_source": {"file": "subject"}}`, address)
}

func TestDefaultCredentials(t *testing.T) {
	address := fakeGoogle(t)
	in := st.Input(t, spec.Spec{}, "GCE_METADATA_HOST="+strings.TrimPrefix(address, "http://"))
	in.Env.Vars = append(in.Env.Vars, "HOME="+in.Env.Dir, "APPDATA="+in.Env.Abs(".config"))
	st.Mints(t, Kind, in, "the-vm")
	st.Write(t, in, ".config/gcloud/application_default_credentials.json", person(address, "revoked"))
	st.Fails(t, Kind, in, 3, "gcloud auth application-default login")
	in.Env.Vars = append(in.Env.Vars, "CLOUDSDK_CONFIG=work")
	st.Mints(t, Kind, in, "the-vm")
	st.Write(t, in, "work/application_default_credentials.json", person(address, "ann"))
	st.Mints(t, Kind, in, "ann")
	in.Env.Vars = append(in.Env.Vars, "GOOGLE_APPLICATION_CREDENTIALS=key.json")
	st.Fails(t, Kind, in, 1, "cannot read")
	st.Write(t, in, "key.json", person(address, "ben"))
	st.Mints(t, Kind, in, "ben")
	st.Rereads(t, Kind, in, "key.json")

	st.Fails(t, Kind, st.Input(t, spec.Spec{}, "CLOUDSDK_CONFIG=none"), 2, "GCE_METADATA_HOST differs")
}

func TestTwoAccountsInTwoFoldersAtOnce(t *testing.T) {
	address := fakeGoogle(t)
	var group sync.WaitGroup
	for _, name := range []string{"ann", "ben"} {
		in := st.Input(t, spec.Spec{}, "GOOGLE_APPLICATION_CREDENTIALS=pool.json")
		st.Write(t, in, "pool.json", federation(address))
		st.Write(t, in, "subject", name)
		for range 5 {
			group.Go(func() { st.Mints(t, Kind, in, name) })
		}
	}
	group.Wait()
	st.Rereads(t, Kind, st.Input(t, spec.Spec{"credentials": federation(address)}), "subject")
}

func TestTheProvidersVariableIsTextOrAPath(t *testing.T) {
	address := fakeGoogle(t)
	for _, value := range []string{person(address, "ann"), "keys/ann"} {
		in := st.Input(t, spec.Spec{"credentials_env": "GOOGLE_CREDENTIALS"}, "GOOGLE_CREDENTIALS="+value)
		st.Write(t, in, "keys/ann", person(address, "ann"))
		st.Mints(t, Kind, in, "ann")
	}
}

func TestImpersonation(t *testing.T) {
	address := fakeGoogle(t)
	s := spec.Spec{"credentials": person(address, "ann"), "impersonate": "robot@example.com"}
	id := st.Open(t, Kind, st.Input(t, s, "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT=robot@example.com"))
	id.Source.(*account).iam = address
	c, err := id.Source.Credential(t.Context())
	if err != nil || c.Token != "impersonated by Bearer ann" {
		t.Errorf("got %q for %s, %v", c.Token, id.Label, err)
	}
}

func TestTheProvidersVariablesCountInItsOrder(t *testing.T) {
	address := fakeGoogle(t)
	in := st.Input(t, spec.Spec{})
	st.Write(t, in, "default.json", person(address, "default"))
	st.Write(t, in, "keys/ann", person(address, "ann")) // a path that is valid base64 too
	keys := map[string]bool{}
	for _, step := range []struct{ variable, want string }{
		{"GOOGLE_APPLICATION_CREDENTIALS=default.json", "default"},
		{"GCLOUD_KEYFILE_JSON=" + person(address, "third"), "third"},
		{"GOOGLE_CLOUD_KEYFILE_JSON=keys/ann", "ann"},
		{"GOOGLE_CREDENTIALS=" + person(address, "first"), "first"},
		{"GOOGLE_OAUTH_ACCESS_TOKEN=ready-made", "ready-made"},
	} {
		in.Env.Vars = append(in.Env.Vars, step.variable)
		st.Mints(t, Kind, in, step.want)
		keys[st.Open(t, Kind, in).Key().String()] = true
	}
	if len(keys) != 5 {
		t.Errorf("five accounts have %d cache keys", len(keys))
	}
	in.Spec = spec.Spec{"credentials": "keys/ann"}
	st.Mints(t, Kind, in, "ann")
	in.Spec = spec.Spec{"credentials": "keys/missing"}
	st.Fails(t, Kind, in, 2, "neither the JSON")
}

func TestTheVariableImpersonatesBesideCredentials(t *testing.T) {
	var asked string
	iam := st.ServePlain(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		asked = r.URL.Path + " " + string(body)
		st.Respond(w, http.StatusOK, st.Object{"accessToken": "robot's"})
	})
	s := spec.Spec{"credentials": person(fakeGoogle(t), "ann"), "scopes": "userinfo-email", "impersonate_delegates": "via@example.com"}
	id := st.Open(t, Kind, st.Input(t, s, "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT=robot@example.com"))
	id.Source.(*account).iam = iam
	c, err := id.Source.Credential(t.Context())
	const want = `/v1/projects/-/serviceAccounts/robot@example.com:generateAccessToken ` +
		`{"scope":["https://www.googleapis.com/auth/userinfo.email"],"delegates":["projects/-/serviceAccounts/via@example.com"]}`
	if err != nil || c.Token != "robot's" || asked != want {
		t.Errorf("got %q, %v, after asking %s", c.Token, err, asked)
	}
}
