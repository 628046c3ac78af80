//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestTunnelLocalPort(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	restart := func(q query) string {
		s.m.run("kubemint", "tunnel", "stop", "--all").ok()
		s.m.wipe()
		return s.address(q)
	}
	derived := s.address(s.query())
	equal(t, "the address after a wipe, on a rotated token", restart(s.query()), derived)
	if conn, err := net.Dial("tcp", strings.Replace(derived, "127.0.0.1", "127.0.0.2", 1)); err == nil {
		_ = conn.Close()
		t.Error("the tunnel listens beyond 127.0.0.1")
	}

	s.m.run("kubemint", "tunnel", "stop", derived).ok()
	squatter := must(net.Listen("tcp", derived))(t)
	defer squatter.Close()
	q := s.query()
	moved := restart(q)
	s.expectPod(moved, "one")
	equal(t, "the address for the same query", s.address(q), moved)

	_, taken, _ := net.SplitHostPort(derived)
	s.open(q.with("local_port", taken)).fails(1, "local port "+taken+" is not free")
	free := strconv.Itoa(testutil.FreePort())
	equal(t, "an explicit address", s.address(q.with("local_port", free)), "127.0.0.1:"+free)
	s.open(s.query("local_port", free)).fails(1, "is not free") // another identity
}

func TestTunnelSharing(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	s.m.write("token", s.token("admin-first"))
	q := s.query("token", "", "token_file", "token")
	var jobs []*job
	for range 10 {
		jobs = append(jobs, s.m.start(q.String(), "kubemint", "external", "tunnel"))
	}
	addresses := map[string]bool{}
	for _, j := range jobs {
		addresses[j.wait().result()["address"]] = true
	}
	equal(t, "addresses and tunnels for one query", []int{len(addresses), len(s.m.tunnels())}, []int{1, 1})

	others := []query{q.with("port", "81"), q.with("target", "pod/one", "port", "http"), q.with("tls_server_name", testutil.ServerName),
		q.with("namespace", "default", "wait", "0")}
	for _, other := range others {
		addresses[s.address(other)] = true
	}
	s.m.write("token", s.token("admin-second"))
	addresses[s.address(q)] = true
	equal(t, "addresses", len(addresses), len(others)+2)
}

// Each run is the last owner about as often as it joins, on a port that allows no second tunnel.
func TestJoiningNeverRacesWithShutdown(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	port := strconv.Itoa(testutil.FreePort())
	m := s.m.with("KUBEMINT_SPEC=" + s.cluster.query("token", s.token("admin"), "namespace", s.namespace, "wait", "0").String())
	var runs sync.WaitGroup
	for i := range 2 {
		runs.Go(func() {
			for n := range 20 {
				time.Sleep(time.Duration((n*7+i*31)%60) * time.Millisecond)
				out := m.run("kubemint", "run", "--forward", "APP=svc/app:"+port+":80", "--", "bash", "-c",
					`exec 3<>/dev/tcp/127.0.0.1/$APP_PORT; echo name >&3; echo $APP $(head -1 <&3)`)
				equal(t, "output", out.stdout+out.stderr, "127.0.0.1:"+port+" one\n")
			}
		})
	}
	runs.Wait()
	equal(t, "the port is free as soon as the last run ends", isFree("127.0.0.1:"+port), true)
}

func TestTunnelEndsWithItsLastTerraform(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newSite(t).withApp()
		q := s.query("idle_timeout", "1s")
		// Shells stand both above the engine, as Terragrunt does, and below its provider.
		start := func(name string) (pid int, wrapper *job) {
			m := s.m.in(name)
			m.write("query.json", q.String())
			m.write("main.tf", `
data "external" "tunnel" {
  program = ["sh", "-c", "kubemint external tunnel 3>&1; exit $?"]
  query   = jsondecode(file("query.json"))
}
resource "terraform_data" "slow" {
  input = data.external.tunnel.result.address
  provisioner "local-exec" { command = "touch started; sleep 600" }
}`)
			m.run(engine, "init").ok()
			wrapper = m.start("", "sh", "-c", engine+` apply -auto-approve >log 2>&1 & echo $! >pid; exec sleep 600`)
			t.Cleanup(func() { _ = wrapper.cmd.Cancel(); _ = wrapper.cmd.Wait() })
			eventually(t, name+" is applying", func() bool { return exists(m.path("started")) })
			return decode[int](t, contents(m.path("pid"))), wrapper
		}
		first, firstWrapper := start("first")
		second, _ := start("second")
		status := s.m.tunnels()[0]
		equal(t, "owners", status.Owners, slices.Sorted(slices.Values([]int{first, second})))
		equal(t, "its session is its own", strings.Fields(contents(fmt.Sprintf("/proc/%d/stat", status.PID)))[5], strconv.Itoa(status.PID))
		lacks(t, "its command line", contents(fmt.Sprintf("/proc/%d/cmdline", status.PID)), q["token"])

		check(t, firstWrapper.cmd.Cancel()) // the whole group that started the tunnel
		eventually(t, "one owner is left", func() bool { return slices.Equal(s.m.tunnels()[0].Owners, []int{second}) })
		time.Sleep(1500 * time.Millisecond) // idleness does not count while there is an owner
		open := must(connect(status.Address, "echo"))(t)
		s.expectPod(status.Address, "one")

		// Its wrapper never reaps it, and a connection is still open.
		check(t, syscall.Kill(second, syscall.SIGKILL))
		for deadline := time.Now().Add(5 * time.Second); alive(status.PID); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the tunnel outlived its last Terraform by 5 s")
			}
		}
		if _, err := answer(open); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the open connection ended with %v", err)
		}
	})
}

func TestTunnelWithoutTerraformEndsWhenIdle(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	address := s.address(s.query("idle_timeout", "2s"))
	open := must(connect(address, "echo"))(t)
	time.Sleep(3 * time.Second)
	s.expectPod(address, "one")
	check(t, open.Close())
	eventually(t, "the port is free", func() bool { return isFree(address) })
	equal(t, "tunnels", len(s.m.tunnels()), 0)
}

func TestTunnelListAndStop(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	// Too deep for a socket.
	deep := s.m.path(strings.Repeat("deep/", 25))
	s.m = s.m.with("KUBEMINT_CACHE_DIR=" + deep)
	t.Cleanup(func() { check(t, os.Remove(fmt.Sprintf("/tmp/kubemint-%d-%.12s", os.Getuid(), text.Digest(deep)))) })
	s.m.stopTunnelsAtEnd()
	q := s.query()
	address := s.address(q)
	contains(t, s.m.run("kubemint", "tunnel", "list").ok(), address+" "+s.namespace+" svc/app:80 "+s.Host())

	// A killed tunnel leaves its socket. Nothing records its process number.
	pid := s.m.tunnels()[0].PID
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(t, "it is dead", func() bool { return !alive(pid) && isFree(address) })
	s.m.run("kubemint", "tunnel", "stop", address).fails(1, "no tunnel matches")
	equal(t, "the address after a kill", s.address(q), address)

	s.m.run("kubemint", "tunnel", "stop").fails(2, "--all")
	contains(t, s.m.run("kubemint", "tunnel", "stop", "service/app").ok(), "Stopped "+address)
	equal(t, "the port is free", isFree(address), true)
}

func TestTunnelInTheForeground(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	m := s.m.with("KUBEMINT_SPEC=" + s.cluster.query("token", s.token("admin")).String())
	m.run("kubemint", "tunnel", "-n", s.namespace, "--wait=1s", "svc/none", "80").fails(1, "svc/none does not exist")
	m.run("kubemint", "tunnel", "lst").fails(2, "a target and a port")
	for _, stop := range []func(*job){
		func(j *job) { check(t, j.cmd.Process.Signal(os.Interrupt)) },
		func(*job) { m.run("kubemint", "tunnel", "stop", "--all").ok() },
	} {
		port := strconv.Itoa(testutil.FreePort())
		j := m.start("", "kubemint", "tunnel", "-n", s.namespace, "svc/app", port+":web")
		eventually(t, "it prints its address", func() bool { return j.stdout.String() == "127.0.0.1:"+port+"\n" })
		s.expectPod("127.0.0.1:"+port, "one")
		stop(j)
		equal(t, "stderr", j.wait().fails(0).stderr, "")
	}
}
