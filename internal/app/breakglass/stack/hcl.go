package stack

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
)

// hclError leaves out the detail, which may quote a secret.
func hclError(problems hcl.Diagnostics) error {
	return fmt.Errorf("%s: %s", problems[0].Subject, problems[0].Summary)
}

// hclString quotes text so that no part of it is a template. hclwrite would do
// that, but what it imports adds a tenth to the start of every call.
func hclString(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strings.ContainsRune(`"\$%`, r) || unicode.IsControl(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

func hclMap(entries map[string]string) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		items = append(items, hclString(key)+" = "+hclString(entries[key]))
	}
	return "{" + strings.Join(items, ", ") + "}"
}
