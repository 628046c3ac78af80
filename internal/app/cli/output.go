package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// printTable prints rows under the words of header or, if there are none, says so on stderr.
func printTable(cmd *cobra.Command, empty, header string, rows [][]string) error {
	if len(rows) == 0 {
		_, err := fmt.Fprintln(cmd.ErrOrStderr(), diagnose.Printable(empty))
		return err
	}
	return printRows(cmd, append([][]string{strings.Fields(header)}, rows...))
}

// printRows lines up the columns.
func printRows(cmd *cobra.Command, rows [][]string) error {
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = diagnose.Printable(row[i])
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

// printJSON escapes more than JSON must: all that a terminal would act on.
func printJSON[T any](cmd *cobra.Command, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var b strings.Builder
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), b.String())
	return err
}

const plain, red, green, yellow = "", "31", "32", "33"

// painterFor colours text only if w is a terminal that wants colour.
func painterFor(w io.Writer) func(colour, text string) string {
	file, isFile := w.(*os.File)
	// Windows Terminal sets WT_SESSION. The older console shows the codes as text.
	able := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	wanted := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && able
	return func(colour, text string) string {
		if !wanted || colour == plain {
			return text
		}
		return "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
}
