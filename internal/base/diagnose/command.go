package diagnose

import (
	"runtime"
	"strings"
)

// Command returns words as a line for a POSIX shell, or on Windows for PowerShell.
func Command(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+./:"
	inside := strings.NewReplacer("'", `'"'"'`)
	if runtime.GOOS == "windows" {
		inside = strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛")
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		// Printable first: a line break would start another command.
		if quoted[i] = Printable(word); word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = "'" + inside.Replace(quoted[i]) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
