package issuer

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// GitHubRemedy says how a job gets the right to ID tokens.
const GitHubRemedy = "Run in a GitHub Actions job that has `permissions: id-token: write`."

// GitHub is a job's access to ID tokens. It is zero outside one.
type GitHub struct{ URL, Token string }

// GitHubJob reads the runner's variables.
func GitHubJob(env environ.Vars) (GitHub, bool) {
	g := GitHub{URL: env.Get("ACTIONS_ID_TOKEN_REQUEST_URL"), Token: env.Get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")}
	return g, g.URL != "" && g.Token != ""
}

// IDToken asks for a new token. An empty audience is GitHub's default.
func (g GitHub) IDToken(ctx context.Context, ca, audience string) (string, error) {
	address := g.URL
	if audience != "" {
		separator := "?"
		if strings.Contains(address, "?") {
			separator = "&"
		}
		address += separator + "audience=" + url.QueryEscape(audience)
	}
	c := New("GitHub Actions", ca)
	header := http.Header{"Authorization": {"Bearer " + g.Token}}
	reply, err := Call[struct{ Value string }](ctx, c, JSONCall{URL: address, Header: header})
	if err == nil && reply.Value == "" {
		err = errors.New("its answer holds no token")
	}
	if err != nil {
		return "", c.Explain(err, GitHubRemedy)
	}
	return reply.Value, nil
}
