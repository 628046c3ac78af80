// Command lab plays a cloud for the demo and the tests: it creates and deletes
// clusters, and is their exec plugin.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/testutil"
)

const usage = `usage:
  lab up DIR TOKEN_LIFE         start a cluster and write DIR/kubeconfig
  lab down DIR                  stop it
  lab token USER LIFE LOG       print an ExecCredential, and note it in LOG
  lab report DIR                show the mints and refusals so far
  lab openapi FILE              start a cluster, and write the provider's built-in document`

// maxAge ends a cluster that nobody took down.
const maxAge = time.Hour

func main() {
	err := errors.New(usage)
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "up":
		err = up(args[1], args[2])
	case len(args) == 2 && args[0] == "serve":
		err = serve(args[1])
	case len(args) == 2 && args[0] == "down":
		err = down(args[1])
	case len(args) == 4 && args[0] == "token":
		err = token(args[1], args[2], args[3])
	case len(args) == 2 && args[0] == "report":
		err = report(args[1])
	case len(args) == 2 && args[0] == "openapi":
		err = openAPI(args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

// up returns before the cluster is ready, as clouds often do.
func up(dir, tokenLife string) error {
	life, err := time.ParseDuration(tokenLife)
	if err != nil {
		return err
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	c, err := lab.New(dir)
	if err != nil {
		return err
	}
	text, err := c.Kubeconfig(c.Plugin("admin", life, filepath.Join(dir, "mints")))
	if err != nil {
		return err
	}
	self, err := os.Executable()
	err = errors.Join(err, fsutil.Write(filepath.Join(dir, "kubeconfig"), []byte(text)), fsutil.Write(filepath.Join(dir, "wanted"), nil))
	if err != nil {
		return err
	}
	_, err = testutil.StartProcess(filepath.Join(dir, "lab.log"), proc.Detach, self, "serve", dir)
	return err
}

// serve runs the cluster for as long as the file "wanted" exists, and holds the
// lock "running" meanwhile. No process is ever signalled by a remembered number.
func serve(dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), maxAge)
	defer cancel()
	unlock, err := fsutil.Lock(ctx, filepath.Join(dir, "running"))
	if err != nil {
		return err
	}
	defer unlock()
	c, err := lab.Load(dir)
	if err != nil {
		return err
	}
	defer c.Stop()
	err = c.Start(ctx)
	for ; err == nil && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(dir, "wanted")); errors.Is(err, os.ErrNotExist) {
			break
		}
	}
	return err
}

func down(dir string) error {
	_ = os.Remove(filepath.Join(dir, "wanted"))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	unlock, err := fsutil.Lock(ctx, filepath.Join(dir, "running"))
	if err == nil {
		unlock()
	}
	return err
}

func token(user, tokenLife, log string) error {
	life, err := time.ParseDuration(tokenLife)
	if err != nil {
		return err
	}
	signed, err := lab.Sign(os.Getenv(lab.SecretVar), user, life)
	if err != nil {
		return err
	}
	request, err := credential.ParseRequest(os.Getenv("KUBERNETES_EXEC_INFO"))
	if err != nil {
		return err
	}
	reply, err := request.Reply(credential.Credential{Token: signed, Expiry: credential.Credential{Token: signed}.End()})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	fmt.Fprintf(file, "%s  minted a token for %s that lasts %s\n", time.Now().Format(time.TimeOnly), user, life)
	_, err = os.Stdout.Write(reply)
	return err
}

func report(dir string) error {
	c, err := lab.Load(dir)
	if err != nil {
		return err
	}
	mints, err := os.ReadFile(filepath.Join(dir, "mints"))
	if err != nil {
		return err
	}
	requests, err := c.Audit()
	refused := 0
	for _, r := range requests {
		if r.ResponseStatus.Code == 401 {
			refused++
		}
	}
	fmt.Printf("%s\nThe API server's audit log: %d requests, %d of them refused with 401.\n", mints, len(requests), refused)
	return err
}
