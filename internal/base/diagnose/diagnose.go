// Package diagnose turns an error into what failed, what to do about it, and
// an exit code.
package diagnose

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// An Error carries a remedy and says who has to act.
type Error struct {
	err    error
	remedy string
	shown  string
	class  Class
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
)

// Usage reports a bad spec or command line.
func Usage(format string, args ...any) *Error {
	return &Error{err: fmt.Errorf(format, args...), class: Class{Usage: true}}
}

// SignIn reports that nothing will work until a person signs in.
func SignIn(format string, args ...any) *Error {
	return &Error{err: fmt.Errorf(format, args...), class: Class{SignIn: true}}
}

// Issuer reports that the service behind a source failed or refused.
func Issuer(format string, args ...any) *Error {
	return &Error{err: fmt.Errorf(format, args...), class: Class{Issuer: true}}
}

// Outage is Issuer for a service that gave no answer, or asked us to come back later.
func Outage(format string, args ...any) *Error {
	return &Error{err: fmt.Errorf(format, args...), class: Class{Issuer: true, Outage: true}}
}

// Failure reports anything else that went wrong.
func Failure(format string, args ...any) *Error {
	return &Error{err: fmt.Errorf(format, args...)}
}

// Fix adds what the user should do.
func (e *Error) Fix(format string, args ...any) *Error {
	e.remedy = fmt.Sprintf(format, args...)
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
func Explain(err error) Report {
	report := Report{Cause: err.Error()}
	report.gather(err)
	report.Remedy = strings.TrimSpace(networkRemedy(err) + "\n" + report.Remedy)
	return report
}

func (r *Report) gather(err error) {
	switch e := err.(type) { //nolint:errorlint // the recursion visits every error
	case *Error:
		r.gather(e.err)
		r.Usage, r.SignIn = r.Usage || e.class.Usage, r.SignIn || e.class.SignIn
		r.Issuer, r.Outage = r.Issuer || e.class.Issuer, r.Outage || e.class.Outage
		r.Shown += e.shown
		if !strings.Contains(r.Remedy, e.remedy) {
			r.Remedy = strings.TrimSpace(r.Remedy + "\n" + e.remedy)
		}
	case interface{ Unwrap() error }:
		r.gather(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, joined := range e.Unwrap() {
			r.gather(joined)
		}
	}
}

// Err turns r back into an error.
func (r Report) Err() error {
	return &Error{err: errors.New(r.Cause), remedy: r.Remedy, class: r.Class}
}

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
