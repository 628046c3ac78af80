// Package text undoes what editors, shells and the clipboard do to text.
package text

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubemint/kubemint/internal/base/retry"
)

// Decode drops a byte order mark, and decodes the UTF-16 that Windows PowerShell writes after one.
func Decode(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(decoded)
}

// Dedent removes the indentation that the lines of a heredoc share. The first
// line does not count, since trimming may have taken its share already.
func Dedent(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	shared := -1
	for _, line := range lines[1:] {
		if rest := strings.TrimLeft(line, " \t"); strings.TrimSpace(rest) != "" && (shared < 0 || len(line)-len(rest) < shared) {
			shared = len(line) - len(rest)
		}
	}
	for i := 1; i < len(lines); i++ {
		lines[i] = lines[i][min(max(shared, 0), len(lines[i])):]
	}
	return strings.Join(lines, "\n") + "\n"
}

// DecodeBase64 decodes any of base64's four forms, however it is wrapped.
func DecodeBase64(text string) ([]byte, bool) {
	text = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	data, err := base64.RawStdEncoding.DecodeString(text)
	return data, err == nil && len(data) > 0
}

// PEM repairs PEM text that is in base64, is indented, or has spaces or a literal
// \n for its line breaks. Text that is sound, or beyond repair, stays as it is.
func PEM(text string) string {
	if block, _ := pem.Decode([]byte(text)); block != nil || text == "" {
		return text
	}
	loose := text
	if data, ok := DecodeBase64(text); ok && !strings.Contains(text, "-----") {
		loose = Decode(data)
	}
	loose = strings.NewReplacer(`\n`, " ", `\r`, " ").Replace(loose)
	var repaired []byte
	for _, block := range regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END`).FindAllStringSubmatch(loose, -1) {
		data, ok := DecodeBase64(block[2])
		if !ok {
			return text
		}
		repaired = append(repaired, pem.EncodeToMemory(&pem.Block{Type: block[1], Bytes: data})...)
	}
	if repaired == nil {
		return text
	}
	return string(repaired)
}

// ReadAll reads a stream that might never end, or never stop.
func ReadAll(ctx context.Context, r io.Reader, limit int, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the input did not end within %s", timeout))
	defer cancel()
	data, err := retry.Within(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(r, int64(limit)+1)) })
	if len(data) > limit {
		return nil, fmt.Errorf("the input is larger than %d MiB", limit>>20)
	}
	return data, err
}
