// Command podapp is what the containers on the real node run. Its first argument says which job it does.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/kubemint/kubemint/e2e/podapp"
)

const usage = "usage: podapp pause | cat | serve ADDRESS [DELAY] | webhook DELAY"

func main() {
	args := slices.Concat(os.Args[1:], []string{"", "", ""})
	var err error
	switch args[0] {
	case "pause":
		time.Sleep(24 * time.Hour)
	case "cat":
		_, err = io.Copy(os.Stdout, os.Stdin)
	case "serve":
		sleep(args[2])
		err = serve(args[1])
	case "webhook":
		sleep(args[1])
		err = http.ListenAndServeTLS(":8443", "/tls/tls.crt", "/tls/tls.key", http.HandlerFunc(admit))
	default:
		log.Fatal(usage)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func sleep(text string) {
	delay, _ := time.ParseDuration(text)
	time.Sleep(delay)
}

func serve(address string) error {
	listener, err := net.Listen("tcp", os.ExpandEnv(address)) //nolint:noctx // it lasts as long as the program
	if err != nil {
		return err
	}
	pod := os.Getenv("HOSTNAME")
	fmt.Println(pod, "is listening")
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			podapp.Serve(conn.(*net.TCPConn), pod)
		}()
	}
}

// admit is a validating webhook that allows everything, and logs the object's name.
func admit(w http.ResponseWriter, r *http.Request) {
	var review struct{ Request struct{ UID, Name string } }
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	fmt.Println("admitted", review.Request.Name)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": true}}`,
		review.Request.UID)
}
