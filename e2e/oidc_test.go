//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/kubemint/kubemint/e2e/provider"
)

// A desk is a machine with an empty PATH, whose browser only notes its addresses.
type desk struct {
	machine
	*provider.Provider
	q query
}

// newDesk uses the issuer that the shared cluster trusts.
func newDesk(t *testing.T) desk {
	c, m := sharedCluster(t), newMachine(t)
	return desk{
		machine: m.with("PATH=", "BROWSER="+m.script("browser", `echo "$1" >>`+m.path("visits"))), Provider: sharedIssuer,
		q: c.query("issuer", sharedIssuer.URL, "issuer_ca_certificate", c.CA.Certificate, "client_id", provider.Public),
	}
}

// ownIssuer is for a test that counts or disturbs. The cluster does not trust it.
func (d desk) ownIssuer() desk {
	d.Provider = provider.Start(must(shared.Admin.TLS())(d.t), time.Hour)
	d.t.Cleanup(d.Close)
	d.q = d.q.with("issuer", d.URL)
	return d
}

func (d desk) browsing() query {
	return d.q.with("grant", "browser", "redirect_url", "http://127.0.0.1:0")
}

// visit returns the address of the browser's nth visit, counted from 1.
func (d desk) visit(n int) string {
	eventually(d.t, "a browser opens", func() bool { return lines(d.path("visits")) >= n })
	return strings.Fields(contents(d.path("visits")))[n-1]
}

func (d desk) signIn(command, subject string) outcome {
	next := lines(d.path("visits")) + 1
	j := d.in("elsewhere").start("", "/bin/sh", "-c", command)
	check(d.t, d.Visit(context.Background(), d.visit(next), subject))
	return j.wait()
}

// loginCommand returns the command that a call without a sign-in says to run.
func (o outcome) loginCommand() string {
	o.t.Helper()
	_, command, _ := strings.Cut(o.fails(3, "sign-in needed", "kubemint login --").stderr, "Run: ")
	return strings.TrimSpace(command)
}

// refreshToken signs a user in elsewhere, and takes the token out of that store.
func (d desk) refreshToken(subject string) string {
	d.machine = d.with("KUBEMINT_CACHE_DIR=" + d.t.TempDir())
	d.signIn(d.mint(d.browsing()).loginCommand(), subject).ok()
	file := filesUnder(filepath.Join(strings.TrimPrefix(d.env[len(d.env)-1], "KUBEMINT_CACHE_DIR="), "sign-ins"))[0]
	return decode[struct {
		Token string `json:"refresh_token"`
	}](d.t, string(decode[struct{ Data []byte }](d.t, contents(file)).Data)).Token
}

func TestOIDCInABrowser(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	q := d.browsing()
	login := d.external(q).loginCommand()
	contains(t, d.signIn(login, provider.Alice).ok(), "Signed in")
	asked := must(url.Parse(d.visit(1)))(t).Query()
	equal(t, "PKCE", asked.Get("code_challenge_method"), "S256")
	equal(t, "scopes", asked.Get("scope"), "email offline_access openid profile")
	equal(t, "user", d.who(q), provider.Alice)

	d.run("kubemint", "cache", "clear").ok()
	equal(t, "user after a refresh", d.who(q), provider.Alice)
	equal(t, "user of the access token", d.who(q.with("token_type", "access_token")), provider.Alice)

	// Other scopes add to the sign-in, and another audience gets its own.
	phone, elsewhere := q.with("scopes", "phone"), q.with("audience", "elsewhere")
	d.signIn(d.external(phone).fails(3, "other scopes").loginCommand(), provider.Bob).ok()
	d.signIn(d.external(elsewhere).loginCommand(), provider.Alice).ok()
	equal(t, "users", []string{d.who(q), d.who(phone), d.who(elsewhere)}, []string{provider.Bob, provider.Bob, provider.Alice})
	contains(t, d.run("kubemint", "cache", "list").ok(), "sign-in", d.URL)
	d.run("/bin/sh", "-c", strings.Replace(login, " login ", " logout ", 1)).ok()
	equal(t, "entries left", strings.Count(d.run("kubemint", "cache", "list", "--json").ok(), `"kind"`), 1)
	d.external(q).fails(3)
	equal(t, "the other audience's user", d.who(elsewhere), provider.Alice)
	equal(t, "browsers", lines(d.path("visits")), 3)
}

func TestSigningInToARecipesOwnStore(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	path := d.with("KUBEMINT_CACHE_DIR=" + d.path("my cache")).external(d.browsing().with("wait", "0")).result()["kubeconfig_path"]
	_, login, _ := strings.Cut(d.whoami(path).fails(1, "sign-in needed").stderr, "Run: ")
	d.signIn(strings.Split(login, "\n")[0], provider.Alice).ok()
	equal(t, "user", d.whoami(path).ok(), provider.Alice)
	d.signIn(kubemintPath()+" login --kubeconfig "+path, provider.Bob).ok()
	equal(t, "user", d.whoami(path).ok(), provider.Bob)
	d.run("kubemint", "logout", "--kubeconfig", path).ok()
	d.whoami(path).fails(1, "sign-in needed")
}

func TestALoginOutlivesOneThatWasGivenUp(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	login := "exec " + d.mint(d.browsing()).loginCommand()
	first := d.start("", "/bin/sh", "-c", login)
	d.visit(1)
	second := d.start("", "/bin/sh", "-c", login)
	eventually(t, "the second waits", func() bool { return strings.Contains(second.stderr.String(), "Waiting") })
	check(t, first.cmd.Process.Signal(os.Interrupt))
	first.wait().fails(1, "interrupted")
	check(t, d.Visit(context.Background(), d.visit(2), provider.Bob))
	second.wait().ok()
	equal(t, "user", d.who(d.browsing()), provider.Bob)
}

func TestASlowRefreshIsWaitedFor(t *testing.T) {
	t.Parallel()
	d := newDesk(t).ownIssuer()
	q := d.q.with("refresh_token", d.refreshToken(provider.Alice), "scopes", "email", "grant_params", `{"resource": "prod"}`)
	var asked syncBuffer
	d.Intercept.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			fmt.Fprint(&asked, r.FormValue("scope"), " for ", r.FormValue("resource"), ";")
			time.Sleep(11 * time.Second) // longer than any other try may take
		}
		return false
	}))
	d.mint(q).token()
	equal(t, "requests", asked.String(), "email openid for prod;")
}

func TestOIDCChecksStateAndNonce(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	j := d.start("", "/bin/sh", "-c", d.mint(d.browsing()).loginCommand())
	address := must(url.Parse(d.visit(1)))(t)
	asked := address.Query()
	forged := must(http.Get(asked.Get("redirect_uri") + "?code=x&state=forged"))(t) //nolint:bodyclose // closed below
	check(t, forged.Body.Close())
	equal(t, "the answer to another state", forged.StatusCode, http.StatusBadRequest)
	asked.Set("nonce", "replayed")
	address.RawQuery = asked.Encode()
	check(t, d.Visit(context.Background(), address.String(), provider.Alice))
	j.wait().fails(1, "nonce")
	d.mint(d.browsing()).fails(3)
}

func TestParallelCallersOpenOneBrowser(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	var consoles []console
	for _, tokenType := range []string{"id_token", "access_token", "id_token", "id_token"} {
		q := d.browsing().with("token_type", tokenType)
		consoles = append(consoles, d.with("KUBEMINT_SPEC="+q.String()).atTerminal("kubemint", "credential"))
	}
	for _, c := range consoles {
		eventually(t, "each prompts or waits", func() bool { return strings.Contains(c.text(), "sign") })
	}
	// Nobody has signed in yet, so this would hang if it waited for the person.
	d.external(d.browsing()).fails(3)
	check(t, d.Visit(context.Background(), d.visit(1), provider.Alice))
	for _, c := range consoles {
		check(t, c.wait())
	}
	equal(t, "browsers", lines(d.path("visits")), 1)
}

func TestOIDCByDeviceCode(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	q := d.q.with("grant", "device_code", "client_id", provider.Confidential, "client_secret", provider.ConfidentialPass)
	login := d.mint(q).loginCommand()
	lacks(t, "the command", login, provider.ConfidentialPass)
	j, code := d.start("", "/bin/sh", "-c", login), regexp.MustCompile(`enter the code (\S+)\n`)
	eventually(t, "a code is shown", func() bool { return code.MatchString(j.stderr.String()) })
	check(t, d.Enter(context.Background(), code.FindStringSubmatch(j.stderr.String())[1], provider.Bob))
	j.wait().ok()
	equal(t, "user", d.who(q), provider.Bob)
	d.run("/bin/sh", "-c", strings.Replace(login, " login ", " logout ", 1)).ok()
	d.mint(q).fails(3)
	d.run("kubemint", "logout").ok()
	equal(t, "what is stored", d.run("kubemint", "cache", "list", "--json").ok(), "[]")
}

func TestOIDCWithoutAPerson(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	robot := d.q.with("client_id", provider.Robot, "client_secret", provider.RobotPass)
	equal(t, "by client credentials", d.who(robot), provider.Robot)
	lacks(t, "the error", d.external(robot.with("client_secret", "not-the-secret")).fails(1, "invalid_client").stderr, "not-the-secret")
	d.external(robot.with("issuer", d.URL+"/")).fails(1, "a final slash included")

	alice, bob := d.q.with("refresh_token", d.refreshToken(provider.Alice)), d.q.with("refresh_token", d.refreshToken(provider.Bob))
	equal(t, "by refresh tokens", []string{d.who(alice), d.who(bob)}, []string{provider.Alice, provider.Bob})

	subject := d.mint(alice).token()
	exchange := d.q.with("client_id", provider.Confidential, "client_secret", provider.ConfidentialPass,
		"subject_token", subject, "subject_token_type", "id_token", "audience", provider.Public)
	for _, tokenType := range []string{"access_token", "id_token"} {
		equal(t, "by exchange for an "+tokenType, d.who(exchange.with("token_type", tokenType)), provider.Alice)
	}

	s := newCloud(sharedCluster(t))
	job := s.m.with(s.inGitHubJob(func(audience string) string {
		return map[string]string{provider.Public: subject, "a b&c": s.sign("repo:app", time.Hour)}[audience]
	})...)
	github := s.query("grant", "github_actions", "audience", "a b&c")
	s.m.external(github).fails(2, "id-token: write")
	equal(t, "in GitHub Actions", job.who(github), "repo:app")
	equal(t, "in GitHub Actions, verified", job.who(github.with("issuer", d.URL, "audience", provider.Public)), provider.Alice)
	job.external(github.with("issuer", d.URL)).fails(1, "the ID token is not valid")
	job.with("ACTIONS_ID_TOKEN_REQUEST_TOKEN=another-job").external(github).fails(1, "not this job")
}

func TestAForgedIDTokenIsRefused(t *testing.T) {
	t.Parallel()
	d := newDesk(t).ownIssuer()
	forged := must(jwt.NewWithClaims(jwt.SigningMethodRS256,
		jwt.MapClaims{"iss": d.URL, "aud": provider.Public, "exp": time.Now().Add(time.Hour).Unix()}).SignedString(rsaKey()))(t)
	d.Intercept.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			respond(w, http.StatusOK, object{"access_token": "x", "id_token": forged, "refresh_token": "the-next-one"})
		}
		return r.Method == http.MethodPost
	}))
	d.mint(d.q.with("refresh_token", "the-first-one")).fails(1, "the ID token is not valid", "signature")
	var entry struct{ Data []byte }
	check(t, json.Unmarshal([]byte(contents(filesUnder(filepath.Join(d.cache(), "sign-ins"))[0])), &entry))
	contains(t, string(entry.Data), "the-next-one")
}

func TestTwentyProcessesSpendOneRefreshToken(t *testing.T) {
	t.Parallel()
	d := newDesk(t).ownIssuer()
	q := d.q.with("refresh_token", d.refreshToken(provider.Alice))

	d.with("KUBEMINT_STORE=none").mint(q).fails(1, "needs a store")
	d.with("KUBEMINT_CACHE_DIR="+d.write("file", "")).mint(q).fails(1, "needs a store")
	equal(t, "refreshes without a store", d.Refreshes.Load(), 0)

	tokens := map[string]bool{}
	for _, j := range d.with("KUBEMINT_SPEC="+q.String()).startMany(20, "kubemint", "credential") {
		tokens[j.wait().token()] = true
	}
	equal(t, "tokens", len(tokens), 1)
	equal(t, "refreshes", d.Refreshes.Load(), 1)

	// Two specs take turns on one sign-in, whose token outranks the spent one that they name.
	d.run("kubemint", "cache", "clear").ok()
	other := d.with("KUBEMINT_SPEC="+q.with("token_type", "access_token").String()).start("", "kubemint", "credential")
	d.mint(q).token()
	other.wait().token()
	equal(t, "refreshes", d.Refreshes.Load(), 3)

	check(t, os.RemoveAll(d.cache()))
	d.mint(q).fails(1, "invalid_grant", "Get a new refresh_token")
	equal(t, "refreshes", d.Refreshes.Load(), 4)
}
