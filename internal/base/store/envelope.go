package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/text"
)

const formatVersion = 1

var errDamaged = errors.New("the entry is damaged")

// An envelope is an entry's file. Label and Expires stay readable, so that
// listing and pruning never wait for the keyring.
type envelope struct {
	Version int       `json:"version"`
	Label   string    `json:"label"`
	Expires time.Time `json:"expires,omitzero"`
	Run     string    `json:"run,omitempty"`
	Key     string    `json:"key,omitempty"` // the keyring item; empty if Data is plain
	Sum     string    `json:"sum,omitempty"` // of plain Data
	Data    []byte    `json:"data"`
}

func readEnvelope(path string) (envelope, error) {
	var e envelope
	data, err := fsutil.ReadOwn(path)
	if err != nil {
		return e, err
	}
	err = json.Unmarshal(data, &e)
	if e.Version > formatVersion {
		return e, fmt.Errorf("the entry has format %d, from a newer kubemint", e.Version)
	}
	if err != nil || e.Version != formatVersion {
		return e, errDamaged
	}
	return e, nil
}

// binding ties content to its name, so that a renamed file serves nobody.
func binding(kind Kind, id string) string { return string(kind) + "/" + id }

// Seal returns the path and bytes of an entry's file for the caller to write,
// and prunes the entries that have run out.
func (s Store) Seal(ctx context.Context, entry Entry, content []byte) (path string, data []byte, err error) {
	path, err = s.path(entry.Kind, entry.ID)
	if err != nil {
		return "", nil, err
	}
	s.prune()
	bound := binding(entry.Kind, entry.ID)
	e := envelope{Version: formatVersion, Label: entry.Label, Expires: entry.Expires, Run: entry.Run}
	e.Sum, e.Data = text.Digest(bound, string(content)), content
	if entry.Kind != Notes {
		aead, err := s.cipher(ctx, keyUse{item: s.item(), create: true})
		switch {
		case err == nil:
			e.Key, e.Sum, e.Data = s.item(), "", aead.Seal(nil, nil, content, []byte(bound))
		case s.mode == Keyring:
			return "", nil, fmt.Errorf("KUBEMINT_STORE is keyring, but %w", err)
		case ctx.Err() != nil:
			return "", nil, ctx.Err()
		default:
			slog.Debug("writing a plain entry", "reason", err)
		}
	}
	data, err = json.Marshal(e)
	return path, data, err
}

func (s Store) unseal(ctx context.Context, kind Kind, id string, e envelope) ([]byte, error) {
	bound := binding(kind, id)
	if e.Key == "" {
		if e.Sum != text.Digest(bound, string(e.Data)) {
			return nil, errDamaged
		}
		return e.Data, nil
	}
	aead, err := s.cipher(ctx, keyUse{item: e.Key, required: kind.irreplaceable()})
	if err != nil {
		return nil, fmt.Errorf("the entry is encrypted, and %w", err)
	}
	content, err := aead.Open(nil, nil, e.Data, []byte(bound))
	if err != nil {
		return nil, errDamaged
	}
	return content, nil
}

func (s Store) cipher(ctx context.Context, use keyUse) (cipher.AEAD, error) {
	key, err := s.key(ctx, use)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
