package signin

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/url"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/issuer"
)

// OAuth makes the grants of one client.
type OAuth struct {
	Client *issuer.Client
	Config oauth2.Config
	// Audience, if set, goes with each request that starts a grant.
	Audience string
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

// Renew spends a refresh token. An empty scope keeps that of the sign-in.
func (o OAuth) Renew(ctx context.Context, refreshToken, scope string) (*oauth2.Token, error) {
	params := url.Values{"refresh_token": {refreshToken}}
	if scope != "" {
		params.Set("scope", scope)
	}
	answer, err := o.Grant(ctx, "refresh_token", params)
	switch o.Client.Refused().Code {
	// Dex answers an unknown token with invalid_request, and Entra asks for a second factor with interaction_required.
	case "invalid_grant", "invalid_request", "interaction_required":
		return nil, fmt.Errorf("%w: %s", ErrEnded, err.Error())
	}
	return answer, err
}

// Device has a person enter a code on any device.
func (o OAuth) Device(ctx context.Context, out io.Writer) (*oauth2.Token, error) {
	if o.Config.Endpoint.DeviceAuthURL == "" {
		return nil, diagnose.Usage("the issuer offers no device code grant").Fix(`Set grant = "browser".`)
	}
	code, err := o.deviceCode(ctx)
	if err != nil {
		return nil, o.Client.Explain(err, o.Remedy)
	}
	fmt.Fprintf(out, "To sign in, open %s and enter the code %s\n",
		diagnose.Printable(cmp.Or(code.VerificationURIComplete, code.VerificationURI)), diagnose.Printable(code.UserCode))
	answer, err := o.Config.DeviceAccessToken(o.Client.Context(ctx), code)
	switch o.Client.Refused().Code {
	case "authorization_pending", "slow_down", "expired_token":
		return nil, diagnose.SignIn("the device code was not entered in time")
	case "access_denied", "authorization_declined":
		return nil, diagnose.SignIn("the sign-in was declined")
	}
	return o.explained(answer, err)
}

// deviceCode adds the client's secret, which the library sends only to the token endpoint.
func (o OAuth) deviceCode(ctx context.Context) (*oauth2.DeviceAuthResponse, error) {
	options, client := o.options(), o.Client.HTTP()
	switch secret := o.Config.ClientSecret; {
	case secret == "":
	case o.Config.Endpoint.AuthStyle == oauth2.AuthStyleInHeader:
		basic := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(o.Config.ClientID) + ":" + url.QueryEscape(secret)))
		client.Transport = &oauth2.Transport{Base: o.Client, Source: oauth2.StaticTokenSource(&oauth2.Token{TokenType: "Basic", AccessToken: basic})}
	default:
		options = append(options, oauth2.SetAuthURLParam("client_secret", secret))
	}
	return o.Config.DeviceAuth(context.WithValue(ctx, oauth2.HTTPClient, client), options...)
}

func (o OAuth) options() []oauth2.AuthCodeOption {
	if o.Audience == "" {
		return nil
	}
	return []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("audience", o.Audience)}
}

func (o OAuth) explained(answer *oauth2.Token, err error) (*oauth2.Token, error) {
	if err != nil {
		return nil, o.Client.Explain(err, o.Remedy)
	}
	return answer, nil
}
