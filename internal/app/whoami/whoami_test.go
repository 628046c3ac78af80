package whoami_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/app/whoami"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestEachOfManyContextsAnswersAsItsOwnUser(t *testing.T) {
	server := testutil.APIServer(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"status": {"userInfo": {"username": %q}}}`, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer of-"))
	})
	config := api.NewConfig()
	config.Clusters["c"] = &api.Cluster{Server: server.Server, CertificateAuthorityData: server.CA}
	for i := range 32 {
		name := fmt.Sprint("user-", i)
		config.Contexts[name] = &api.Context{Cluster: "c", AuthInfo: name}
		config.AuthInfos[name] = &api.AuthInfo{Token: "of-" + name}
	}
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{environ.CacheDirVar + "=" + t.TempDir(), environ.StoreVar + "=file"}}
	testutil.Check(t, clientcmd.WriteToFile(*config, env.Abs("config")))
	requests, _, err := access.EachContext(access.Request{Spec: spec.Spec{"config_path": "config"}, Env: env})
	testutil.Check(t, err)
	for _, answer := range whoami.AskAll(t.Context(), requests, time.Minute) {
		if answer.User == "" || answer.User != answer.Context {
			t.Errorf("the context %s is %q: %v", answer.Context, answer.User, answer.Error)
		}
	}
}
