//go:build node

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubemint/kubemint/e2e/podapp"
)

// Without its watch on the pod, a tunnel hangs for two minutes. The package's tests check the seconds.
const wellBeforeTCPGivesUp = 45 * time.Second

// foreground runs a tunnel to svc/app, and returns its address.
func (s site) foreground(flags ...string) (*job, string) {
	j := s.m.start("", "kubemint", append([]string{"tunnel", "svc/app", "80"}, flags...)...)
	eventually(s.t, "the tunnel listens", func() bool { return strings.HasSuffix(j.stdout.String(), "\n") })
	return j, strings.TrimSpace(j.stdout.String())
}

func (s site) expectReport(tunnel *job, cause string) {
	s.t.Helper()
	eventually(s.t, "the tunnel says: "+cause, func() bool { return strings.Contains(tunnel.stderr.String(), cause) })
}

// download reads conn at about 2 MB/s until it ends, and returns how long it had been silent by then.
func download(conn net.Conn) (n int, silence time.Duration, err error) {
	buffer := make([]byte, 64<<10)
	for {
		start := time.Now()
		read, err := conn.Read(buffer)
		if n += read; err != nil {
			return n, time.Since(start), err
		}
		time.Sleep(time.Duration(read) * time.Second / 2e6)
	}
}

func TestNodeADownloadIsResetWhenItsPodEnds(t *testing.T) {
	t.Parallel()
	for cause, end := range map[string]func(s site, uid string){
		"pod %s has ended":                func(s site, _ string) { s.kubectl("rollout", "restart", "deploy/app") },
		"the sandbox of pod %s has ended": func(s site, uid string) { check(s.t, realNode.KillSandbox(s.t.Context(), uid)) },
	} {
		t.Run(strings.Replace(cause, " %s", "", 1), func(t *testing.T) {
			t.Parallel()
			s := nodeSite(t)
			pod := s.deployApp()
			tunnel, address := s.foreground()
			conn := must(connect(address, "flood"))(t)
			must(conn.Read(make([]byte, 1)))(t)
			time.Sleep(time.Second) // so that the pod dies with bytes unsent
			end(s, string(pod.UID))
			n, silence, err := download(conn)
			t.Logf("reset after %d MB and %s of silence", n/1e6, silence)
			if !errors.Is(err, syscall.ECONNRESET) || silence > wellBeforeTCPGivesUp {
				t.Errorf("it ended with %v, after %s of silence", err, silence)
			}
			s.expectReport(tunnel, fmt.Sprintf(cause, pod.Name))
			contains(t, s.m.tunnels()[0].LastError, fmt.Sprintf(cause, pod.Name))
			must(podAt(address))(t)
		})
	}
}

func TestNodeNoClientHangsWhileASandboxIsReplaced(t *testing.T) {
	t.Parallel()
	s := nodeSite(t)
	pod := s.deployApp()
	_, address := s.foreground("--connection-wait=15s", "--allow-unready")
	var clients sync.WaitGroup
	replaced := make(chan struct{})
	for range 8 {
		clients.Go(func() {
			for closed := false; ; {
				start := time.Now()
				_, err := podAt(address)
				// The server ends once, and its kernel closes what it has accepted, as it would without a tunnel.
				if errors.Is(err, io.EOF) && !closed {
					closed, err = true, nil
				}
				if err != nil && !errors.Is(err, syscall.ECONNRESET) || time.Since(start) > wellBeforeTCPGivesUp {
					t.Errorf("a connection ended after %s with %v", time.Since(start), err)
				}
				select {
				case <-replaced:
					return
				case <-time.After(50 * time.Millisecond):
				}
			}
		})
	}
	check(t, realNode.KillSandbox(t.Context(), string(pod.UID)))
	waited := s.m.run("kubectl", "wait", "--timeout=2m", "--for=jsonpath={.status.containerStatuses[0].restartCount}=1", "pod/"+pod.Name)
	close(replaced)
	clients.Wait()
	waited.ok()
	s.expectPod(address, pod.Name)
}

func TestNodeHalfCloses(t *testing.T) {
	t.Parallel()
	s := nodeSite(t)
	s.deployApp()
	_, address := s.foreground()
	halfClosed := func(command string) *net.TCPConn {
		conn := must(connect(address, command))(t)
		check(t, conn.CloseWrite())
		return conn
	}
	// The node would cut this after one second.
	if n, _, err := download(halfClosed("send 30000000")); n != 30e6 || !errors.Is(err, io.EOF) {
		t.Errorf("a slow reader got %d bytes, and then %v", n, err)
	}
	if reply, err := io.ReadAll(halfClosed("late 60")); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a reply that the node did not wait for arrived as %q and %v", reply, err)
	}
}

// One connection of a burst stalls in each direction, in turn. Every other gets its answer or a reset.
func TestNodeAStalledConnectionHoldsUpNoOtherForLong(t *testing.T) {
	t.Parallel()
	s := nodeSite(t)
	s.deployApp()
	for _, stall := range []string{"flood", "late 600"} {
		t.Run(stall, func(t *testing.T) {
			t.Parallel()
			_, address := s.foreground()
			var burst []*net.TCPConn
			for range 80 {
				burst = append(burst, must(net.Dial("tcp", address))(t).(*net.TCPConn))
			}
			time.Sleep(3 * time.Second)
			must(fmt.Fprintln(burst[0], stall))(t)
			if stall != "flood" {
				go func() { _, _ = io.Copy(burst[0], podapp.Zeros{}) }()
			}
			defer burst[0].Close()
			time.Sleep(3 * time.Second)
			var clients sync.WaitGroup
			for _, conn := range burst[1:] {
				clients.Go(func() {
					defer conn.Close()
					_ = conn.SetDeadline(time.Now().Add(wellBeforeTCPGivesUp))
					fmt.Fprint(conn, "echo\nhello\n")
					_, err := bufio.NewReader(conn).ReadString('\n')
					if errors.Is(err, os.ErrDeadlineExceeded) || err != nil && stall == "flood" {
						t.Error(err)
					}
				})
			}
			must(podAt(address))(t)
			clients.Wait()
		})
	}
}

func TestNodeTunnelErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	s := nodeSite(t)
	fails, serves := appContainer("setup", "fail"), appContainer("main", "serve", ":8080")
	s.deploy("init", `"initContainers": [`+fails+`], "containers": [`+serves+`]`)
	s.deploy("pod-ip", `"containers": [`+appContainer("main", "serve", "$POD_IP:8080")+`]`)
	s.deploy("crashing", `"containers": [`+fails+`]`)
	s.deploy("forbidden", `"serviceAccountName": "nobody", "containers": [`+serves+`]`)
	for target, cause := range map[string]string{
		"deploy/init":      "init container setup exited with code 1",
		"deploy/pod-ip":    "cannot be reached: connection refused\n  Check the port. The server must listen on 127.0.0.1",
		"deploy/crashing":  "cannot be reached: container setup exited with code 1",
		"deploy/forbidden": `serviceaccount "nobody" not found`,
	} {
		var stderr string
		eventually(t, target+" fails with: "+cause, func() bool {
			stderr = s.m.run("kubemint", "tunnel", "--wait=2s", "--allow-unready", target, "8080").fails(1).stderr
			_, final, _ := strings.Cut(stderr, "was not reachable")
			return strings.Contains(final, cause)
		})
		t.Log(stderr)
		lacks(t, "the error", stderr, "netns")
	}
	s.expectReport(s.m.start("", "kubemint", "tunnel", "--wait=1h", "svc/postgress", "5432"), "waiting: svc/postgress does not exist")
}
