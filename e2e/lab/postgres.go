package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kubemint/kubemint/internal/testutil"
)

// A Postgres is a real PostgreSQL on loopback.
type Postgres struct {
	Address, Password string

	port   string
	server *testutil.Process
}

// StartPostgres keeps its files in dir. Call Stop even if it fails.
func StartPostgres(ctx context.Context, dir string) (p *Postgres, err error) {
	port, data, passwordFile := testutil.FreePort(), filepath.Join(dir, "data"), filepath.Join(dir, "password")
	p = &Postgres{Address: loopback(port), Password: "lab-password", port: strconv.Itoa(port)}
	if err := os.WriteFile(passwordFile, []byte(p.Password), 0o600); err != nil {
		return p, err
	}
	initdb := exec.CommandContext(ctx, "initdb", "--no-sync", "--username=postgres", "--auth=scram-sha-256", "--pwfile="+passwordFile, data)
	notAsRoot(initdb)
	if out, err := initdb.CombinedOutput(); err != nil {
		return p, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	p.server, err = testutil.StartProcess(filepath.Join(dir, "postgres.log"), notAsRoot, "postgres", "-D", data, "-F", "-h", "127.0.0.1",
		"-p", p.port, "-k", "")
	if err != nil {
		return p, err
	}
	return p, p.server.Await(ctx, func() error {
		_, err := p.Query(ctx, "select 1")
		return err
	})
}

// Query runs SQL directly, not through any tunnel.
func (p *Postgres) Query(ctx context.Context, sql string) (string, error) {
	psql := exec.CommandContext(ctx, "psql", "--no-psqlrc", "-At", "-h", "127.0.0.1", "-p", p.port, "-U", "postgres", "-c", sql)
	psql.Env = []string{"PGPASSWORD=" + p.Password}
	out, err := psql.Output()
	return strings.TrimSpace(string(out)), err
}

// Stop shuts the server down. Killing it would leave its shared memory behind.
func (p *Postgres) Stop() { p.server.Interrupt() }
