package store

import (
	"context"
	"encoding/json"
)

// Load is Get for an entry that holds JSON.
func Load[T any](ctx context.Context, s Store, kind Kind, id string) (value T, err error) {
	data, err := s.Get(ctx, kind, id)
	if err == nil && json.Unmarshal(data, &value) != nil {
		var zero T
		return zero, errDamaged
	}
	return value, err
}

// Save is Put for a value in JSON. It finishes even if ctx has ended, since
// what it saves may have cost a token that works only once.
func Save[T any](ctx context.Context, s Store, e Entry, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Put(context.WithoutCancel(ctx), e, data)
}
