package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kubemint/kubemint/internal/testutil"
)

// VaultRoot is the root token of the lab's Vault.
const VaultRoot = "lab-root-token"

// A Vault is a real Vault in development mode.
type Vault struct {
	*testutil.Process
	URL string
}

// StartVault returns once the server is ready. Call Kill even if it fails.
func StartVault(ctx context.Context, dir string) (v Vault, err error) {
	address := loopback(testutil.FreePort())
	v.URL = "http://" + address
	v.Process, err = testutil.StartProcess(filepath.Join(dir, "vault.log"),
		func(cmd *exec.Cmd) { cmd.Env = []string{"HOME=" + dir, "DBUS_SESSION_BUS_ADDRESS=disabled:"} },
		"vault", "server", "-dev", "-dev-no-store-token", "-dev-root-token-id="+VaultRoot, "-dev-listen-address="+address)
	if err != nil {
		return v, err
	}
	return v, v.Await(ctx, func() error {
		_, err := v.Write(ctx, "auth/token/lookup-self", "{}")
		return err
	})
}

// Write makes a request with the root token.
func (v Vault) Write(ctx context.Context, path, body string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, v.URL+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("X-Vault-Token", VaultRoot)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %s", path, resp.Status, reply)
	}
	return string(reply), err
}
