package text

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Digest returns the SHA-256 of parts in hex. Each part is preceded by its length,
// so no two different lists have the same input. Stored names rest on this
// encoding: it must not change.
func Digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil))
}
