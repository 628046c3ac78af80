package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/diagnose"
)

// printTable prints rows under the words of header or, if there are none, says so on stderr.
func printTable(cmd *cobra.Command, empty, header string, rows [][]string) error {
	if len(rows) == 0 {
		_, err := fmt.Fprintln(cmd.ErrOrStderr(), diagnose.Printable(empty))
		return err
	}
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{strings.Fields(header)}, rows...) {
		for i := range row {
			row[i] = diagnose.Printable(row[i])
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}
