// Package errlog keeps the last few failures, since Terraform's providers hide
// what a plugin says.
package errlog

import (
	"context"
	"encoding/json"
	"path/filepath"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/store"
)

const (
	formatVersion = 1
	kept          = 10
	lockWait      = time.Second
)

// A Failure holds no secret.
type Failure struct {
	Time   time.Time `json:"time"`
	Caller string    `json:"caller"`
	Source string    `json:"source"`
	Cause  string    `json:"cause"`
	Remedy string    `json:"remedy,omitempty"`
	// Count is how often it happened in a row: clients try again and again.
	Count int `json:"count"`
}

type file struct {
	Version  int       `json:"version"`
	Failures []Failure `json:"failures"`
}

func open(s store.Store) (path string, f file) {
	dir, err := s.Folder("trail")
	if err != nil {
		return "", f
	}
	path = filepath.Join(dir, "failures.json")
	if data, err := fsutil.ReadOwn(path); err != nil || json.Unmarshal(data, &f) != nil {
		return path, file{Version: f.Version}
	}
	return path, f
}

// Read returns the failures, oldest first.
func Read(s store.Store) []Failure {
	if s.Mode() == store.None {
		return nil
	}
	_, f := open(s)
	return f.Failures
}

// Add records a failure if it can. The caller has a worse problem to report.
func Add(ctx context.Context, s store.Store, failure Failure) {
	if s.Mode() == store.None {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	path, _ := open(s)
	if path == "" {
		return
	}
	unlock, err := fsutil.Lock(ctx, path+".lock")
	if err != nil {
		return
	}
	defer unlock()
	_, f := open(s)
	if f.Version > formatVersion {
		return
	}
	failure.Time, failure.Count = time.Now().UTC().Truncate(time.Second), 1
	if n := len(f.Failures) - 1; n >= 0 {
		if last := f.Failures[n]; last.Caller == failure.Caller && last.Source == failure.Source && last.Cause == failure.Cause {
			f.Failures, failure.Count = f.Failures[:n], last.Count+1
		}
	}
	f = file{Version: formatVersion, Failures: append(f.Failures[max(0, len(f.Failures)-kept+1):], failure)}
	if data, err := json.MarshalIndent(f, "", "  "); err == nil {
		_ = fsutil.Write(path, data)
	}
}
