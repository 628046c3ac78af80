//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// BenchmarkSoak is a benchmark only so that `make test` does not run it.
func BenchmarkSoak(b *testing.B) {
	const clients, length, life = 20, 10 * time.Minute, 10 * time.Second
	var calls, faults, requests, refused, expired, unanswered atomic.Int64
	var mu sync.Mutex
	random, c := rand.New(rand.NewPCG(1, 2)), sharedCluster(b)
	s := newCloud(c).withInfra(life, func(w http.ResponseWriter) bool {
		mu.Lock()
		defer mu.Unlock()
		if calls.Add(1); random.IntN(5) > 0 {
			return false
		}
		faults.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
		return true
	})
	path, binary := s.m.external(infra).result()["kubeconfig_path"], staticBinary(b)

	ctx, cancel := context.WithTimeout(b.Context(), length)
	defer cancel()
	var group sync.WaitGroup
	for n := range clients {
		// Each has its own exec block, and so its own authenticator.
		config := must(clientcmd.BuildConfigFromFlags("", path))(b)
		config.ExecProvider.Command = binary
		for _, entry := range s.m.with(fmt.Sprint("CLIENT=", n)).env {
			name, value, _ := strings.Cut(entry, "=")
			config.ExecProvider.Env = append(config.ExecProvider.Env, api.ExecEnvVar{Name: name, Value: value})
		}
		// The server remembers a success for 10 s, which would hide an expired token.
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripFunc(func(r *http.Request) (*http.Response, error) {
				if end := (credential.Credential{Token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}).End(); !time.Now().Before(end) {
					expired.Add(1)
				}
				return next.RoundTrip(r)
			})
		})
		client := must(rest.HTTPClientFor(config))(b)
		group.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
				requests.Add(1)
				resp, err := client.Get(c.Host() + "/api")
				if err != nil {
					unanswered.Add(1)
					continue
				}
				if _ = resp.Body.Close(); resp.StatusCode != http.StatusOK {
					refused.Add(1)
				}
			}
		})
	}
	group.Wait()
	fmt.Printf("%d requests: %d refused, %d with an expired token, %d without a credential. The issuer failed %d of %d calls.\n",
		requests.Load(), refused.Load(), expired.Load(), unanswered.Load(), faults.Load(), calls.Load())
	if refused.Load()+expired.Load()+unanswered.Load() > 0 || faults.Load() == 0 {
		b.Fail()
	}
}
