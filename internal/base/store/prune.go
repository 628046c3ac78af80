package store

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/proc"
)

const (
	// A store with more files than this is pruned once a minute, not at every write.
	crowded = 200
	// No write takes this long, so an older temporary file or lock is a killed process's.
	abandoned = time.Hour
)

// A clock believes a time once the system's has stayed beyond it for a day. What
// cannot be replaced ages by it, and so survives a system clock that jumps ahead.
type clock struct {
	Version int       `json:"version"`
	Now     time.Time `json:"now"`
	Seen    time.Time `json:"seen"`   // what is to be believed next
	Pruned  time.Time `json:"pruned"` // by the system's clock
}

func (c *clock) follow(now time.Time) {
	switch {
	case c.Version != formatVersion, now.Before(c.Now):
		*c = clock{Version: formatVersion, Now: now, Seen: now}
	case now.Before(c.Seen):
		c.Seen = now
	case now.Sub(c.Seen) >= 24*time.Hour:
		c.Now, c.Seen = c.Seen, now
	}
}

// prune removes the entries that have run out, and what killed processes left.
func (s Store) prune() {
	var c clock
	path, now := filepath.Join(s.dir, "clock.json"), time.Now()
	if data, err := fsutil.ReadOwn(path); err == nil {
		_ = json.Unmarshal(data, &c)
	}
	before := c
	c.follow(now)
	for _, kind := range []Kind{Credentials, Secrets, SignIns, Notes} {
		files, _ := s.files(kind)
		if len(files) > crowded {
			if now.Sub(before.Pruned).Abs() < time.Minute {
				continue
			}
			c.Pruned = now
		}
		cutoff := now
		if kind.irreplaceable() {
			cutoff = c.Now
		}
		for _, file := range files {
			s.pruneFile(kind, file, cutoff)
		}
	}
	if data, err := json.Marshal(c); err == nil && c != before {
		_ = fsutil.Write(path, data)
	}
}

func (s Store) pruneFile(kind Kind, file os.DirEntry, cutoff time.Time) {
	id, suffix, _ := strings.Cut(strings.TrimPrefix(file.Name(), "."), ".")
	if !validID(id) {
		return
	}
	entry, path := Entry{Kind: kind, ID: id}, filepath.Join(s.dir, string(kind), file.Name())
	if file.Name() == id+".json" {
		// A later release's entry is that release's to judge.
		e := s.describe(entry)
		ended := !e.Expires.IsZero() && !e.Expires.After(cutoff) || e.Run != "" && !proc.Running(e.Run)
		if ended && !e.newer {
			_ = s.removeAll([]Entry{e})
		}
		return
	}
	if info, err := file.Info(); err != nil || time.Since(info.ModTime()) < abandoned {
		return
	}
	switch _, missing := os.Lstat(s.file(entry)); {
	case strings.HasPrefix(suffix, "json.tmp"), suffix == unsharedSuffix, suffix == servedSuffix && missing != nil:
		_ = os.Remove(path)
	case suffix == "json.lock":
		fsutil.RemoveUnheldLock(path)
	}
}
