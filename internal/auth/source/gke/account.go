package gke

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
)

// accountOf asks Google whose an access token is. Like the cluster, it gets an email address only if the token's scopes allow that.
func accountOf(ctx context.Context, in source.Input, token string) (string, error) {
	// Another issuer's token is a secret that Google must not see.
	if !strings.HasPrefix(token, "ya29.") {
		return "", errors.New("it is not a Google access token")
	}
	form := strings.NewReader(url.Values{"access_token": {token}}.Encode())
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://oauth2.googleapis.com/tokeninfo", form)
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	client := issuer.New("Google", in.Spec.Get(source.IssuerCAKey))
	resp, err := client.RoundTrip(req)
	if err != nil {
		return "", client.Explain(err, "")
	}
	defer resp.Body.Close()
	var info struct{ Email, Sub, Azp string }
	if resp.StatusCode != http.StatusOK || json.NewDecoder(resp.Body).Decode(&info) != nil {
		return "", client.Explain(errors.New("tokeninfo does not answer in the expected JSON"), "")
	}
	// For a service account, azp is its number. For a person it names a client, such as gcloud, that all people share.
	if strings.Trim(info.Azp, "0123456789") != "" {
		info.Azp = ""
	}
	account := cmp.Or(info.Email, info.Sub, info.Azp)
	if account == "" {
		return "", errors.New("its scopes do not show its account")
	}
	return account, nil
}
