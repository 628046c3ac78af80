// Command outside uses kubemint as a library, from a module of its own. For each folder that it is given,
// at once and for that long, it asks who the cluster takes it for. It prints the answers that it got.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubemint/kubemint"
)

func main() {
	duration, err := time.ParseDuration(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var all sync.WaitGroup
	for _, dir := range os.Args[2:] {
		access, err := kubemint.Open(context.Background(), map[string]string{"config_path": "config"}, kubemint.WithDir(dir))
		if err != nil {
			log.Fatal(err)
		}
		for range 3 {
			all.Go(func() { ask(dir, access.RESTConfig(), time.Now().Add(duration)) })
		}
	}
	all.Wait()
}

func ask(dir string, config *rest.Config, end time.Time) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		log.Fatal(err)
	}
	for ; time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		resp, err := client.Post(config.Host+"/apis/authentication.k8s.io/v1/selfsubjectreviews", "application/json", strings.NewReader("{}"))
		if err != nil {
			log.Fatal(err)
		}
		var review struct {
			Status struct{ UserInfo struct{ Username string } }
		}
		if err := json.NewDecoder(resp.Body).Decode(&review); err != nil {
			log.Fatal(resp.Status, err)
		}
		_ = resp.Body.Close()
		fmt.Println(dir + "=" + review.Status.UserInfo.Username)
	}
}
