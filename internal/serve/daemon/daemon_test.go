package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/store"
)

// The test binary is also the background process.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		_ = Serve(context.Background(), os.Stdin, os.Stdout, func(_ context.Context, input []byte) (Config, error) {
			return withService(Config{}, string(input)), nil
		})
		return
	}
	os.Exit(m.Run())
}

// A counter tells each connection how often it was reset.
type counter struct {
	resets  atomic.Int32
	failure string
}

func (c *counter) ServeConn(_ context.Context, conn net.Conn, _ time.Duration) {
	fmt.Fprint(conn, c.resets.Load())
	_ = conn.Close()
}

func (c *counter) Check(context.Context, time.Duration) error {
	if c.failure != "" {
		return errors.New(c.failure)
	}
	return nil
}

func (c *counter) Reset() { c.resets.Add(1) }

func withService(c Config, failure string) Config {
	c.Destination = Destination{Target: "svc/app", Port: "80", Namespace: "ns", Host: "https://cluster"}
	c.NewService = func(context.Context, func(error)) Service { return &counter{failure: failure} }
	return c
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newConfig(t *testing.T) Config {
	// Short, or the sockets would not fit.
	dir := must(os.MkdirTemp("", "d"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	env := environ.Environment{Dir: dir, Vars: environ.Vars{environ.CacheDirVar + "=" + dir}, Executable: must(os.Executable())(t)}
	return withService(Config{Env: env, ID: dir, Wait: time.Minute, IdleTimeout: time.Minute}, "")
}

func start(t *testing.T, c Config) Lease {
	t.Helper()
	self, _ := proc.Self()
	lease := must(c.Start(t.Context(), Command{Args: []string{"serve"}}, self, time.Now()))(t)
	t.Cleanup(func() { lease.Release() })
	return lease
}

// ask returns what the service says, or "" if nothing listens.
func ask(address string) string {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return ""
	}
	defer conn.Close()
	said, _ := io.ReadAll(conn)
	return string(said)
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestADaemonIsSharedAndEndsWithItsLastLease(t *testing.T) {
	c := newConfig(t)
	first, second := start(t, c), start(t, c)
	expect(t, "the second lease's process", second.Status.PID, first.Status.PID)
	c.ID = "another"
	expect(t, "another ID shares it", start(t, c).Status.PID == first.Status.PID, false)
	first.Release()
	expect(t, "with one lease left", ask(first.Status.Address), "0")
	second.Release()
	expect(t, "with none", ask(first.Status.Address), "")
}

func TestAnotherCredentialKeyResetsTheService(t *testing.T) {
	c := newConfig(t)
	for _, step := range [][2]string{{"ada", "1"}, {"ada", "1"}, {"bob", "2"}, {"ada", "3"}} {
		c.CredentialKey = step[0]
		expect(t, "resets after "+step[0], ask(start(t, c).Status.Address), step[1])
	}
}

func TestADaemonEndsWhenIdleOrOrphaned(t *testing.T) {
	for name, owner := range map[string]proc.ID{"idle": {}, "orphaned": {PID: os.Getpid(), Started: 1}} {
		c := newConfig(t)
		c.Wait, c.IdleTimeout = 0, time.Millisecond
		must(c.Start(t.Context(), Command{Args: []string{"serve"}}, owner, time.Now()))(t)
		deadline := time.Now().Add(controlTimeout / 2)
		for len(must(List(t.Context(), c.Env))(t)) > 0 {
			if time.Now().After(deadline) {
				t.Fatalf("the %s daemon still runs", name)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func TestAFailedCheckLeavesNothingRunning(t *testing.T) {
	c := newConfig(t)
	_, err := c.Start(t.Context(), Command{Args: []string{"serve"}, Input: []byte("no pod")}, proc.ID{}, time.Now())
	expect(t, "the error", fmt.Sprint(err), "no pod")
	expect(t, "daemons", len(must(List(t.Context(), c.Env))(t)), 0)
}

func TestListenServesInThisProcess(t *testing.T) {
	c := newConfig(t)
	ctx, cancel := context.WithCancel(t.Context())
	s := must(c.Listen(ctx, nil))(t)
	cancel()
	status := s.Status()
	expect(t, "after the context has ended", ask(status.Address), "0")
	expect(t, "files in the store", len(must(os.ReadDir(c.Env.Dir))(t)), 0)

	c.Port = Port{Number: status.LocalPort, Exact: true}
	_, err := c.Listen(t.Context(), nil)
	expect(t, "a taken port is refused", strings.Contains(fmt.Sprint(err), "is not free"), true)
	s.Close()

	c = withService(c, "no pod")
	_, err = c.Listen(t.Context(), nil)
	expect(t, "a failed wait", fmt.Sprint(err), "no pod")
	c.Wait = 0
	must(c.Listen(t.Context(), nil))(t).Close()
}

func TestStartWithoutAWritableStore(t *testing.T) {
	for name, spoil := range map[string]func(*Config){
		"no home": func(c *Config) {
			t.Setenv("HOME", "")
			t.Setenv("XDG_CACHE_HOME", "")
			t.Chdir(c.Env.Dir)
			c.Env.Vars = environ.Vars{"HOME="}
		},
		"an old folder that is read-only": func(c *Config) { _ = os.Mkdir(filepath.Join(c.Env.Dir, socketFolder), 0o500) },
	} {
		c := newConfig(t)
		spoil(&c)
		dir := must(socketDir(c.Env))(t)
		t.Cleanup(func() { _ = os.Remove(dir) })
		lease := start(t, c)
		expect(t, name, ask(lease.Status.Address), "0")
		t.Chdir(t.TempDir())
		listed := slices.ContainsFunc(must(List(t.Context(), c.Env))(t), func(r Running) bool { return r.PID == lease.Status.PID })
		expect(t, name+": it is listed from another folder", listed, true)
	}
}

// The messages are those of the first release.
func TestStatusAndStopReachAnOlderTunnel(t *testing.T) {
	const status = `{"address":"127.0.0.1:20001","local_port":20001,"target":"svc/db","port":"5432","namespace":"ns",` +
		`"host":"https://cluster","pid":7,"owners":[6],"connections":1,"last_error":""}`
	c := newConfig(t)
	dir := must(must(store.ForEnv(c.Env))(t).Folder("tunnels"))(t)
	listener := must(net.Listen("unix", filepath.Join(dir, "0123456789abcdef0123-20001.sock")))(t)
	defer listener.Close()
	heard := make(chan string, 2)
	go func() {
		for range 2 {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			var req json.RawMessage
			_ = json.NewDecoder(conn).Decode(&req)
			heard <- string(req)
			fmt.Fprintf(conn, `{"status":%s}`, status)
			_ = conn.Close()
		}
	}()
	running := must(List(t.Context(), c.Env))(t)
	expect(t, "the list", string(must(json.Marshal(running))(t)), "["+status+"]")
	expect(t, "the stop's error", running[0].Stop(t.Context()), nil)
	expect(t, "the requests", <-heard+<-heard, `{"op":"status"}{"op":"stop"}`)
}
