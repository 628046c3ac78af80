// Package diagnose turns an error into what failed, what to do about it, and
// an exit code.
package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An Error carries a remedy and says who has to act. In its formats, {name} is the key of that name.
type Error struct {
	err           error
	cause, remedy message
	// inTerraform is a further remedy, which makes sense only there.
	inTerraform message
	shown       string
	class       Class
}

// A Class says where a failure lies.
type Class struct {
	Usage  bool `json:"usage,omitempty"`   // in the spec or the command line
	SignIn bool `json:"sign_in,omitempty"` // a person has to sign in
	Issuer bool `json:"issuer,omitempty"`  // with the service that issues credentials
	Outage bool `json:"outage,omitempty"`  // that service did not answer, or is failing
}

// The classes, for errors.Is.
var (
	ErrUsage  = errors.New("bad spec")
	ErrSignIn = errors.New("sign-in needed")
	ErrIssuer = errors.New("the issuer failed or refused")
	// ErrInterrupted marks a cause that is worth showing after Ctrl-C.
	ErrInterrupted = errors.New("interrupted")
)

// Usage reports a bad spec or command line.
func Usage(format string, args ...any) *Error {
	return newError(Class{Usage: true}, format, args...)
}

// SignIn reports that nothing will work until a person signs in.
func SignIn(format string, args ...any) *Error {
	return newError(Class{SignIn: true}, format, args...)
}

// Issuer reports that the service behind a source failed or refused.
func Issuer(format string, args ...any) *Error {
	return newError(Class{Issuer: true}, format, args...)
}

// Outage is Issuer for a service that gave no answer, or asked us to come back later.
func Outage(format string, args ...any) *Error {
	return newError(Class{Issuer: true, Outage: true}, format, args...)
}

// Failure reports anything else that went wrong.
func Failure(format string, args ...any) *Error {
	return newError(Class{}, format, args...)
}

func newError(class Class, format string, args ...any) *Error {
	cause := newMessage(format, args...)
	return &Error{err: cause.render(nil), cause: cause, class: class}
}

// Interrupted is the error of a wait that ctx has ended. It keeps the text of the last cause, but not its kind.
func Interrupted(ctx context.Context, last error) error {
	if errors.Is(last, context.Canceled) || !errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return interruption{last.Error()}
}

type interruption struct{ cause string }

func (i interruption) Error() string   { return "interrupted while waiting: " + i.cause }
func (i interruption) Unwrap() []error { return []error{ErrInterrupted, context.Canceled} }

// Fix adds what the user should do.
func (e *Error) Fix(format string, args ...any) *Error {
	e.remedy = newMessage(format, args...)
	return e
}

// FixInTerraform adds what only a user of Terraform can do.
func (e *Error) FixInTerraform(format string, args ...any) *Error {
	e.inTerraform = newMessage(format, args...)
	return e
}

// Shown adds lines that have gone to stderr already, so that only the error log repeats them.
func (e *Error) Shown(lines string) *Error {
	e.shown = lines
	return e
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// Is matches the errors that stand for e's classes.
func (e *Error) Is(target error) bool {
	return target == ErrUsage && e.class.Usage || target == ErrSignIn && e.class.SignIn || target == ErrIssuer && e.class.Issuer
}

// A Report is an error in the form it is shown, or passed between processes.
type Report struct {
	Cause  string `json:"cause"`
	Remedy string `json:"remedy,omitempty"`
	Shown  string `json:"-"`
	Class
}

// Explain gathers the remedies in err's tree, the most specific first.
func Explain(err error) Report { return Wording{}.Explain(err) }

// Explain is the function of that name, in a front end's words.
func (w Wording) Explain(err error) Report {
	report := Report{Cause: err.Error(), Remedy: w.text(networkRemedy(err))}
	var remedies []string
	for _, e := range errorsIn(err) {
		report.Cause = strings.Replace(report.Cause, e.Error(), w.text(e.cause), 1)
		report.Usage, report.SignIn = report.Usage || e.class.Usage, report.SignIn || e.class.SignIn
		report.Issuer, report.Outage = report.Issuer || e.class.Issuer, report.Outage || e.class.Outage
		report.Shown = e.shown + report.Shown
		remedy := w.text(e.remedy)
		if !w.AtTerminal {
			remedy = strings.TrimSpace(remedy + " " + w.text(e.inTerraform))
		}
		remedies = append(remedies, remedy)
	}
	for _, remedy := range slices.Backward(remedies) {
		if !strings.Contains(report.Remedy, remedy) {
			report.Remedy = strings.TrimSpace(report.Remedy + "\n" + remedy)
		}
	}
	return report
}

// errorsIn returns the Errors in err's tree, each before those that it wraps.
func errorsIn(err error) (found []*Error) {
	switch e := err.(type) { //nolint:errorlint // the recursion visits every error
	case *Error:
		return append([]*Error{e}, errorsIn(e.err)...)
	case interface{ Unwrap() error }:
		return errorsIn(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, joined := range slices.Backward(e.Unwrap()) {
			found = append(found, errorsIn(joined)...)
		}
	}
	return found
}

// Err turns r back into an error.
func (r Report) Err() error { return newError(r.Class, "%s", r.Cause).Fix("%s", r.Remedy) }

// ExitCode is 3 if a sign-in is needed, 2 for bad input and 1 for any other failure.
func (r Report) ExitCode() int {
	switch {
	case r.SignIn:
		return 3
	case r.Usage:
		return 2
	}
	return 1
}

// String is the text for a terminal, with its final newline.
func (r Report) String() string { return r.Text("kubemint: ") }

// Text is String with another prefix.
func (r Report) Text(prefix string) string {
	lines := strings.Split(strings.TrimSpace(r.Cause+"\n"+r.Remedy), "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return prefix + strings.Join(lines, "\n  ") + "\n"
}

// Printable escapes whatever a terminal would act on instead of showing.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Some lists names, and only the first of very many.
func Some(names []string) string {
	const shown = 12
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
