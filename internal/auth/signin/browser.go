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
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// Browser has a person sign in on this machine, and takes the code on loopback
// at Config.RedirectURL.
func (o OAuth) Browser(ctx context.Context, out io.Writer, env environ.Environment, nonce string) (*oauth2.Token, error) {
	page, err := url.Parse(o.Config.Endpoint.AuthURL)
	if err != nil || !spec.PrivateURL(page) {
		return nil, diagnose.Issuer("the issuer has no https sign-in page").Fix("Choose another {grant}.")
	}
	listener, redirect, err := listen(ctx, o.Config.RedirectURL)
	if err != nil {
		return nil, diagnose.Failure("cannot listen for the browser: %w", err).
			Fix("Free that port, or set {redirect_url} to another address that the client has registered.")
	}
	o.Config.RedirectURL = redirect
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	answers := make(chan url.Values, 1)
	server := &http.Server{Handler: callback(state, answers), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	defer func() {
		// Time for the page to reach the browser.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
	}()

	options := append(o.options(), oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("nonce", nonce), oauth2.AccessTypeOffline)
	_, ownPrompt := o.Params["prompt"]
	if slices.Contains(o.Config.Scopes, "offline_access") && !ownPrompt {
		// Without it a strict issuer gives no refresh token (OpenID Connect Core, section 11).
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	address := o.Config.AuthCodeURL(state, options...)
	fmt.Fprintf(out, "To sign in, open %s\n", diagnose.Printable(address))
	go openBrowser(env, address)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, diagnose.SignIn("the sign-in was declined: %.300s", answer.Get("error")+" "+answer.Get("error_description"))
		}
		ctx := issuer.SingleUse(o.Client.Context(ctx))
		return o.explained(o.Config.Exchange(ctx, answer.Get("code"), append(o.tokenOptions(), oauth2.VerifierOption(verifier))...))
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

// openBrowser runs the program in BROWSER, or else the system's. It may fail: the address has been printed.
func openBrowser(env environ.Environment, address string) {
	programs, args := []string{"xdg-open", "x-www-browser", "www-browser"}, []string{address}
	switch {
	case env.Vars.Get("BROWSER") != "":
		programs = []string{env.Vars.Get("BROWSER")}
	case runtime.GOOS == "darwin":
		programs = []string{"open"}
	case runtime.GOOS == "windows":
		programs, args = []string{"rundll32"}, []string{"url.dll,FileProtocolHandler", address}
	}
	for _, program := range programs {
		path, err := env.LookPath(program)
		if err != nil {
			continue
		}
		cmd := exec.Command(path, args...) //nolint:noctx // a browser outlives us
		cmd.Env = env.Vars.Without(environ.SpecVar)
		_ = cmd.Run()
		return
	}
}
