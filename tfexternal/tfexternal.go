// Package tfexternal speaks the protocol of Terraform's external data source:
// one JSON object in, one JSON object of strings out.
package tfexternal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kubemint/kubemint/internal/base/text"
)

const (
	maxQuery    = 32 << 20
	readTimeout = 30 * time.Second
)

// ErrQuery marks input that is not a query.
var ErrQuery = errors.New("not a JSON object")

// A Handler answers one query.
type Handler func(ctx context.Context, query map[string]string) (map[string]string, error)

// Serve reads a query from r and writes the handler's result to w. After an
// error nothing has been written.
func Serve(ctx context.Context, r io.Reader, w io.Writer, handle Handler) error {
	data, err := text.ReadAll(ctx, r, maxQuery, readTimeout)
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("the query is %w: %w", ErrQuery, err))
	}
	query, err := ParseQuery(data)
	if err != nil {
		return fmt.Errorf("the query is %w", err)
	}
	result, err := handle(ctx, query)
	if err != nil {
		return err
	}
	if result == nil {
		result = map[string]string{}
	}
	return json.NewEncoder(w).Encode(result)
}

// ParseQuery reads a JSON object as a map of strings. It takes all that
// jsonencode writes: null is left out, and a number, boolean, list or object
// stays JSON text. Its errors give a position and never quote a value.
func ParseQuery(data []byte) (map[string]string, error) {
	if len(data) > maxQuery {
		return nil, fmt.Errorf("%w of at most %d MiB", ErrQuery, maxQuery>>20)
	}
	var raw map[string]json.RawMessage
	err := json.Unmarshal([]byte(text.Decode(data)), &raw)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%w: it breaks at byte %d", ErrQuery, syntax.Offset)
	}
	if err != nil || raw == nil {
		return nil, ErrQuery
	}
	query := make(map[string]string, len(raw))
	for key, value := range raw {
		var word *string
		if json.Unmarshal(value, &word) != nil {
			query[key] = string(value)
		} else if word != nil {
			query[key] = *word
		}
	}
	return query, nil
}
