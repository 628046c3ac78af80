package daemon

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

func TestTheKernelNamesTheUserOfAConnection(t *testing.T) {
	listener := must(bind(0))(t)
	defer listener.Close()
	client := must(net.Dial("tcp", listener.Addr().String()))(t).(*net.TCPConn)
	server := must(listener.Accept())(t)
	defer server.Close()
	peers := must(newPeerChecker(t.Context()))(t)
	says := func(uid int, want string) {
		t.Helper()
		if got := fmt.Sprint(peers.check(server, uid)); !strings.Contains(got, want) {
			t.Errorf("for the user %d, got %s, want %s", uid, got, want)
		}
	}
	me := os.Geteuid()
	says(me, "<nil>")
	says(me+1, fmt.Sprint("another user of this machine, with the ID ", me))
	_ = client.CloseWrite()
	says(me, "<nil>")
	// The kernel now gives the socket to root, who must not be taken for its user.
	_ = client.Close()
	says(0, "had closed it")
}

func TestOnlyADaemonsOwnUserIsServedUnlessOthersAreAllowed(t *testing.T) {
	for allowed, want := range map[bool]string{false: "", true: "0"} {
		c := newConfig(t)
		c.AllowOtherUsers = allowed
		s := must(c.Listen(t.Context(), nil))(t)
		defer s.Close()
		expect(t, "the answer to its own user", ask(s.Status().Address), "0")
		s.mu.Lock()
		s.uid++ // only root could start a client as another user
		s.mu.Unlock()
		expect(t, "the answer to another user", ask(s.Status().Address), want)
		expect(t, "the refusal names the key", strings.Contains(s.Status().LastError, "allow_other_users"), !allowed)
	}
}
