package kubemint_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"k8s.io/client-go/rest"

	"github.com/kubemint/kubemint"
)

// newCluster stands in for an API server. It answers with the credential that it was sent.
func newCluster() *httptest.Server {
	return httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
}

func printAnswer(config *rest.Config) {
	client, err := rest.HTTPClientFor(config) // or kubernetes.NewForConfig
	if err != nil {
		log.Fatal(err)
	}
	resp, err := client.Get(config.Host + "/healthz")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	_, _ = io.Copy(os.Stdout, resp.Body)
}

func ExampleOpen() {
	cluster := newCluster()
	defer cluster.Close()

	spec := map[string]string{"host": cluster.URL, "insecure": "true", "token_env": "DEPLOY_TOKEN"}
	access, err := kubemint.Open(context.Background(), spec, kubemint.WithEnv("DEPLOY_TOKEN=example"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer access.Close()
	printAnswer(access.RESTConfig())
	// Output: Bearer example
}

func ExampleAccess_EndpointConfig() {
	cluster := newCluster()
	defer cluster.Close()

	access, err := kubemint.Open(context.Background(), map[string]string{"host": cluster.URL, "insecure": "true", "token": "example"})
	if err != nil {
		fmt.Println(err)
		return
	}
	config, stop, err := access.EndpointConfig()
	if err != nil {
		fmt.Println(err)
		return
	}
	defer stop()
	printAnswer(config)
	// Output: Bearer example
}

func ExampleRemedy() {
	_, err := kubemint.Open(context.Background(), map[string]string{"hots": "api.example.com"})
	fmt.Println(errors.Is(err, kubemint.ErrBadSpec), err)
	fmt.Println(kubemint.Remedy(err))
	// Output:
	// true unknown key "hots"
	// Did you mean "host"?
}
