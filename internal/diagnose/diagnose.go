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

// An Error carries a remedy and says whether the input was at fault.
type Error struct {
	err    error
	remedy string
	usage  bool
}

// Usage reports a bad spec or command line.
func Usage(format string, args ...any) *Error {
	return &Error{err: fmt.Errorf(format, args...), usage: true}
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

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// A Report is an error in the form it is shown, or passed between processes.
type Report struct {
	Cause  string `json:"cause"`
	Remedy string `json:"remedy,omitempty"`
	Usage  bool   `json:"usage,omitempty"`
}

// Explain gathers the remedies along err's chain, the most specific first.
func Explain(err error) Report {
	report := Report{Cause: err.Error()}
	for link := err; link != nil; link = errors.Unwrap(link) {
		if e, ok := link.(*Error); ok { //nolint:errorlint // the loop visits every link
			report.Usage = report.Usage || e.usage
			report.Remedy = strings.TrimSpace(e.remedy + "\n" + report.Remedy)
		}
	}
	report.Remedy = strings.TrimSpace(networkRemedy(err) + "\n" + report.Remedy)
	return report
}

// Err turns r back into an error.
func (r Report) Err() error {
	return &Error{err: errors.New(r.Cause), remedy: r.Remedy, usage: r.Usage}
}

// ExitCode is 2 for bad input and 1 for any other failure.
func (r Report) ExitCode() int {
	if r.Usage {
		return 2
	}
	return 1
}

// String is the text for a terminal, with its final newline.
func (r Report) String() string {
	lines := strings.Split(strings.TrimSpace(r.Cause+"\n"+r.Remedy), "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return "kubemint: " + strings.Join(lines, "\n  ") + "\n"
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
