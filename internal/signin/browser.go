package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"time"

	"github.com/pkg/browser"
	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/netutil"
)

// Browser has a person sign in on this machine, and takes the code on loopback
// at Config.RedirectURL. An empty program means the system's browser.
func (o OAuth) Browser(ctx context.Context, out io.Writer, program, nonce string) (*oauth2.Token, error) {
	if page, err := url.Parse(o.Config.Endpoint.AuthURL); err != nil || !netutil.Private(page) {
		return nil, diagnose.Issuer("the issuer has no https sign-in page").Fix("Choose another grant.")
	}
	listener, redirect, err := listen(ctx, o.Config.RedirectURL)
	if err != nil {
		return nil, diagnose.Failure("cannot listen for the browser: %w", err).
			Fix("Free that port, or set redirect_url to another address that the client has registered.")
	}
	o.Config.RedirectURL = redirect
	state, verifier, answers := rand.Text(), oauth2.GenerateVerifier(), make(chan url.Values, 1)
	server := &http.Server{Handler: callback(state, answers), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	defer func() {
		// Time for the page to reach the browser.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
	}()

	address := o.Config.AuthCodeURL(state, append(o.options(),
		oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("nonce", nonce), oauth2.AccessTypeOffline)...)
	fmt.Fprintf(out, "To sign in, open %s\n", diagnose.Printable(address))
	go open(program, address)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, diagnose.SignIn("the sign-in was declined: %.300s", answer.Get("error")+" "+answer.Get("error_description"))
		}
		o.Client.Persevere()
		return o.explained(o.Config.Exchange(o.Client.Context(ctx), answer.Get("code"), oauth2.VerifierOption(verifier)))
	}
}

// listen returns the redirect address too, with port 0 replaced by the one it got.
func listen(ctx context.Context, redirect string) (net.Listener, string, error) {
	u, err := url.Parse(redirect)
	if err != nil {
		return nil, "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")))
	if err == nil && u.Port() == "0" {
		u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return listener, u.String(), err
}

// callback ignores a request without our state, so that no web page can end or forge the sign-in.
func callback(state string, answers chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.FormValue("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the sign-in that kubemint is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "kubemint has the issuer's answer. You can close this page.")
		select {
		case answers <- r.Form:
		default:
		}
	}
}

// open may fail: the address has been printed.
func open(program, address string) {
	if program != "" {
		_ = exec.Command(program, address).Run() //nolint:noctx // a browser outlives us
		return
	}
	browser.Stdout, browser.Stderr = nil, nil // stdout is the client's
	_ = browser.OpenURL(address)
}
