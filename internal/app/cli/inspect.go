package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/inspect"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/oidc"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func newInspect() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [flags] [FILE | -]",
		Short: "Say what a credential is, without showing it",
		Long: `Reads a JWT, an EKS token, a certificate, an ExecCredential or a kubeconfig, from
FILE or stdin, and contacts nothing. Given neither, it gets the credential of the
spec or the current kubeconfig context, as a client would.`,
		Example: `  kubectl create token default | kubemint inspect
  kubemint inspect --context prod
  kubemint inspect token.txt --verify --issuer https://id.example.com`,
	}
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	verify := cmd.Flags().Bool("verify", false, "Check a JWT's signature against --issuer or --jwks")
	jwks := cmd.Flags().String("jwks", "", "File or URL of the keys to verify against")
	bindStack(cmd)
	flags := bindSpec(cmd, access.RecipeSchema)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return diagnose.Usage("inspect takes one file").Fix("Pipe a token in: every user can see a command line.")
		}
		if len(args) > 0 && cmd.Flags().Changed(stackFlag) {
			return diagnose.Usage("--stack and a file exclude each other").Fix("Keep one of them.")
		}
		r, err := flagRequest(cmd, flags)
		if err != nil {
			return err
		}
		trust := inspect.Trust{Issuer: r.Spec.Get(oidc.IssuerKey), JWKS: *jwks, CA: r.Spec.Get(source.IssuerCAKey)}
		rest := oidc.WithoutLoneIssuer(r.Spec)
		verifying := *verify || *jwks != "" || trust.Issuer != "" && !rest.Has(oidc.IssuerKey)
		if verifying && trust.Issuer+trust.JWKS == "" {
			return diagnose.Usage("--verify needs --issuer or --jwks").
				Fix("The issuer in the token is not used: a forged token would name its forger.")
		}
		if verifying {
			r.Spec = rest
		}
		r, err = onStack(cmd, r)
		if err != nil {
			return err
		}
		report, err := inspected(cmd, r, args, verifying)
		if err != nil {
			return err
		}
		if verifying {
			err = report.Verify(cmd.Context(), trust)
		}
		if *asJSON {
			return cmp.Or(printJSON(cmd, report), err)
		}
		printInspection(cmd.OutOrStdout(), report)
		return err
	}
	return cmd
}

func inspected(cmd *cobra.Command, r access.Request, args []string, verifying bool) (inspect.Report, error) {
	stdin, err := os.Stdin.Stat()
	piped := err == nil && (stdin.Mode()&fs.ModeNamedPipe != 0 || stdin.Mode().IsRegular())
	if len(args) > 0 || piped && !access.NamesAccess(r.Spec) {
		data, dir, err := readInput(cmd, r.Env, args)
		if err != nil {
			return inspect.Report{}, err
		}
		// Scripts and CI jobs often have an empty pipe for stdin. But a command
		// that failed to print a token must not get another one verified.
		named := r.Spec.Has(access.ContextKey)
		if len(args) > 0 || len(data) > 0 || verifying && !named {
			return inspect.Text(data, dir, r.Spec.Get(access.ContextKey))
		}
		if !named {
			fmt.Fprint(cmd.ErrOrStderr(), diagnose.Report{Cause: "stdin is empty, so this is the current context's credential"})
		}
	}
	a, err := openIdentity(cmd, r)
	if err != nil {
		return inspect.Report{}, err
	}
	c, err := a.SourceCredential(cmd.Context())
	if expired, ok := errors.AsType[*claims.ExpiredError](err); ok {
		c, err = expired.Credential, nil
	}
	report := inspect.Describe(inspect.InputSpec, c)
	report.Context, report.Server = a.Request().Pin.Context, a.Cluster.Server
	report.AddImpersonation(a.Target().As.UserName)
	report.AddFault(a.UserProblem())
	return report, err
}

// readInput returns the content of the file in args, or else of stdin, and the folder that its relative paths start at.
func readInput(cmd *cobra.Command, env environ.Environment, args []string) (data []byte, dir string, err error) {
	if len(args) == 0 || args[0] == "-" {
		data, err = text.ReadAll(cmd.Context(), cmd.InOrStdin(), fsutil.MaxSize, time.Minute)
		if err != nil {
			return nil, "", diagnose.Usage("%w", err).Fix("To inspect the current context instead, add </dev/null.")
		}
		return data, env.Dir, nil
	}
	path := env.Abs(args[0])
	data, err = fsutil.ReadAny(cmd.Context(), path)
	if err != nil {
		return nil, "", diagnose.Usage("%s", environ.FileError("FILE", err).Error()).Fix("To inspect a token itself, pipe it in.")
	}
	return data, filepath.Dir(path), nil
}

func printInspection(w io.Writer, report inspect.Report) {
	paint := painterFor(w)
	row := func(name, colour string, values ...string) {
		if value := strings.Join(values, ", "); value != "" {
			fmt.Fprintf(w, "%-16s %s\n", name, paint(colour, diagnose.Printable(value)))
		}
	}
	date := func(name string, t time.Time) {
		if !t.IsZero() {
			row(name, plain, t.Format(time.RFC3339))
		}
	}
	row("Context", plain, report.Context)
	row("Server", plain, report.Server)
	for i, c := range report.Credentials {
		if i > 0 {
			fmt.Fprintln(w)
		}
		kind := map[string]string{claims.JWT: "JWT", claims.EKS: "EKS token", claims.Certificate: "certificate",
			claims.Opaque: "opaque token: only its issuer can say whose it is"}[c.Type]
		if c.Authority {
			kind = "CA " + kind
		}
		row("Type", plain, kind)
		row("Subject", plain, c.Subject)
		row("Username", plain, c.Username)
		row("Email", plain, c.Email)
		row("Namespace", plain, c.Namespace)
		row("Service account", plain, c.ServiceAccount)
		row("Groups", plain, c.Groups...)
		row("Access key ID", plain, c.AccessKeyID)
		row("Region", plain, c.Region)
		row("Hosts", plain, c.Hosts...)
		row("Issuer", plain, c.Issuer)
		row("Audience", plain, c.Audience...)
		date("Issued", c.IssuedAt)
		date("Not before", c.NotBefore)
		date("Expires", c.ExpiresAt)
		row("Lifetime", map[bool]string{true: red, false: green}[c.Expired || c.NotBefore.After(time.Now())], c.Lifetime)
		if c.Type != claims.Opaque {
			row("Signature", map[string]string{inspect.Unverified: yellow, inspect.Verified: green, inspect.Invalid: red}[c.Signature], c.Signature)
		}
	}
	for _, note := range report.Notes {
		row("Note", plain, note)
	}
}
