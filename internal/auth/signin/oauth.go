package signin

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// OAuth makes the grants of one client.
type OAuth struct {
	Client *issuer.Client
	Config oauth2.Config
	// Params go with each request that starts a grant. A resource among them goes with the later ones too.
	Params map[string]string
	// PostDevice puts the client's secret in the form that asks for a device code. Dex looks nowhere else.
	PostDevice bool
	// Remedy is for a refusal.
	Remedy string
}

// Grant asks the token endpoint for a grant that takes one request.
func (o OAuth) Grant(ctx context.Context, grantType string, params url.Values) (*oauth2.Token, error) {
	params.Set("grant_type", grantType)
	// This package lets the type be replaced, which the core one does not.
	config := clientcredentials.Config{
		ClientID: o.Config.ClientID, ClientSecret: o.Config.ClientSecret,
		TokenURL: o.Config.Endpoint.TokenURL, AuthStyle: o.Config.Endpoint.AuthStyle, EndpointParams: params,
	}
	return o.explained(config.Token(o.Client.Context(ctx)))
}

// Renew spends a refresh token.
func (o OAuth) Renew(ctx context.Context, refreshToken string, params url.Values) (*oauth2.Token, error) {
	params.Set("refresh_token", refreshToken)
	if resource := o.Params["resource"]; resource != "" {
		params.Set("resource", resource)
	}
	answer, err := o.Grant(issuer.SingleUse(ctx), "refresh_token", params)
	// Dex answers an unknown token with invalid_request, but with status 500 that is a fault of its storage.
	// Entra asks for a second factor with interaction_required.
	status := o.Client.LastStatus()
	if !status.Outage() && slices.Contains([]string{"invalid_grant", "invalid_request", "interaction_required"}, status.Code) {
		return nil, fmt.Errorf("%w: %s", errEnded, err.Error())
	}
	return answer, err
}

// Device has a person enter a code on any device.
func (o OAuth) Device(ctx context.Context, out io.Writer) (*oauth2.Token, error) {
	if o.Config.Endpoint.DeviceAuthURL == "" {
		return nil, diagnose.Usage("the issuer offers no device code grant").Fix(`Set grant = "browser".`)
	}
	options := o.tokenOptions()
	code, err := o.deviceCode(ctx)
	// Keycloak can insist on PKCE, which this grant does not otherwise have.
	if strings.Contains(o.Client.LastStatus().Error(), "code_challenge") {
		verifier := oauth2.GenerateVerifier()
		options = append(options, oauth2.VerifierOption(verifier))
		code, err = o.deviceCode(ctx, oauth2.S256ChallengeOption(verifier))
	}
	if err != nil {
		return nil, o.Client.Explain(err, o.Remedy)
	}
	fmt.Fprintf(out, "To sign in, open %s and enter the code %s\n",
		diagnose.Printable(cmp.Or(code.VerificationURIComplete, code.VerificationURI)), diagnose.Printable(code.UserCode))
	answer, err := o.Config.DeviceAccessToken(o.Client.Context(ctx), code, options...)
	switch o.Client.LastStatus().Code {
	case "authorization_pending", "slow_down", "expired_token":
		return nil, diagnose.SignIn("the device code was not entered in time")
	case "access_denied", "authorization_declined":
		return nil, diagnose.SignIn("the sign-in was declined")
	}
	return o.explained(answer, err)
}

// deviceCode adds the client's secret, which the library sends only to the token endpoint.
func (o OAuth) deviceCode(ctx context.Context, extra ...oauth2.AuthCodeOption) (*oauth2.DeviceAuthResponse, error) {
	options := append(o.options(), extra...)
	client := o.Client.HTTP()
	secret := o.Config.ClientSecret
	if o.Config.Endpoint.AuthStyle == oauth2.AuthStyleInHeader && !o.PostDevice {
		basic := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(o.Config.ClientID) + ":" + url.QueryEscape(secret)))
		header := oauth2.StaticTokenSource(&oauth2.Token{TokenType: "Basic", AccessToken: basic})
		client.Transport = &oauth2.Transport{Base: o.Client, Source: header}
	} else if secret != "" {
		options = append(options, oauth2.SetAuthURLParam("client_secret", secret))
	}
	return o.Config.DeviceAuth(context.WithValue(ctx, oauth2.HTTPClient, client), options...)
}

func (o OAuth) options() (options []oauth2.AuthCodeOption) {
	for name, value := range o.Params {
		options = append(options, oauth2.SetAuthURLParam(name, value))
	}
	return options
}

// tokenOptions repeats the resource at the token endpoint, as RFC 8707 asks.
func (o OAuth) tokenOptions() []oauth2.AuthCodeOption {
	if o.Params["resource"] == "" {
		return nil
	}
	return []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("resource", o.Params["resource"])}
}

func (o OAuth) explained(answer *oauth2.Token, err error) (*oauth2.Token, error) {
	if err != nil {
		return nil, o.Client.Explain(err, o.Remedy)
	}
	return answer, nil
}
