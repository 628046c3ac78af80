package tfstate

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

const backupFormat = 1

// A Backup is a state, and all that is needed to put it back.
type Backup struct {
	Format int       `json:"kubemint_backup"`
	Taken  time.Time `json:"taken"`
	Server string    `json:"server"`
	// Object is the Terraform object, as namespace/name.
	Object string `json:"object"`
	UID    string `json:"uid"`
	// Location is nil if another backend holds the state.
	Location *Location `json:"secret,omitempty"`
	Copy
}

// Save writes b to a private file, unless it could not be loaded again.
func (b Backup) Save(path string) error {
	b.Format = backupFormat
	data, err := json.MarshalIndent(b, "", "  ")
	if err != nil {
		return err
	}
	if len(data) >= fsutil.MaxSize {
		return diagnose.Failure("the state's backup would be larger than %d MiB", fsutil.MaxSize>>20)
	}
	if err := fsutil.Write(path, append(data, '\n')); err != nil {
		return diagnose.Failure("cannot back the state up: %w", err).Fix("Make room there, or set KUBEMINT_CACHE_DIR to a folder you can write.")
	}
	return nil
}

// LoadBackup reads what Save wrote, and the state in it.
func LoadBackup(path string) (Backup, State, error) {
	data, err := fsutil.Read(path)
	if err != nil {
		return Backup{}, State{}, diagnose.Usage("cannot read the backup: %w", err)
	}
	b, state, err := parseBackup(data)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return b, state, err
}

func parseBackup(data []byte) (b Backup, state State, err error) {
	err = json.Unmarshal(data, &b)
	switch {
	case b.Format > backupFormat:
		return b, state, diagnose.Usage("this backup was written by a newer kubemint").Fix("Upgrade kubemint on this machine.")
	case err != nil || b.Format != backupFormat:
		return b, state, diagnose.Usage("this is not a backup that break-glass wrote").
			Fix("To upload a plain state file, run `state push` inside break-glass.")
	}
	state, err = Open(b.Data)
	if err != nil {
		return b, state, diagnose.Usage("%w", err).Fix("Choose another backup.")
	}
	return b, state, nil
}

// ReadFile is fsutil.Read for files as large as a state.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxSize) {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxSize>>20)
	}
	return os.ReadFile(path)
}
