// Package wrap puts the exec plugins in a user's kubeconfig files behind the cache, and takes them out again.
package wrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/kubeconfig"
)

// Options say which plugins to change.
type Options struct {
	// Paths are the kubeconfig files, absolute and in kubectl's order.
	Paths []string
	// Context, if set, limits the change to that context's user.
	Context string
	// CacheEnv and CacheFiles say what decides the plugins' accounts.
	CacheEnv, CacheFiles []string
	DryRun               bool
	Env                  environ.Environment
}

// A Report says what became of one file.
type Report struct {
	Path  string
	Users []User
	// Diff is set in a dry run. It holds nothing from the file but the edits.
	Diff string
}

// A User is a kubeconfig's user that has a plugin.
type User struct {
	Name string
	// Skipped is the reason that it was not changed, if it was not.
	Skipped error
	// unknown is its plugin's command, if only the user can say where that keeps its account.
	unknown string
}

// Wrap makes each plugin run through `kubemint credential`. After an error, the reports are of the files that are done.
func Wrap(ctx context.Context, o Options) ([]Report, error) {
	o.CacheFiles = slices.Clone(o.CacheFiles)
	for i, path := range o.CacheFiles {
		// With a mistyped path, no switch of accounts would ever be seen.
		if _, err := os.Stat(o.Env.Abs(path)); err != nil {
			return nil, diagnose.Usage("--cache-files: %w", err).Fix("Name a file or folder that exists. You may have to sign in first.")
		}
		if cachekey.Tree(o.Env.Abs(path)).String() == cachekey.Off {
			return nil, diagnose.Usage("--cache-files: %s holds over %d files, or one that cannot be read", path, cachekey.MaxTree).
				Fix("Nothing would be cached. Name only the files that change with the account.")
		}
		if !strings.HasPrefix(path, "~/") {
			o.CacheFiles[i] = o.Env.Abs(path)
		}
	}
	return change(ctx, o, block.wrap)
}

// Unwrap undoes Wrap, and keeps whatever else has changed since.
func Unwrap(ctx context.Context, o Options) ([]Report, error) { return change(ctx, o, block.unwrap) }

// A job is one change to some users of some files.
type job struct {
	Options
	change func(block, Options) error
	// user is the only one to change, if Context is set.
	user string
}

func change(ctx context.Context, o Options, change func(block, Options) error) ([]Report, error) {
	j := job{Options: o, change: change}
	if o.Context != "" {
		c, err := kubeconfig.Load(o.Paths, o.Context)
		if err != nil {
			return nil, diagnose.Usage("%w", err)
		}
		if c.User.Exec == nil {
			return nil, nil
		}
		j.Paths, j.user = []string{c.User.LocationOfOrigin}, c.UserName
	}
	// All are tried first, so that a broken file stops the job before any is written.
	var reports []Report
	for _, path := range j.Paths {
		data, err := fsutil.Read(path)
		if err != nil {
			return nil, diagnose.Usage("%w", err).Fix("Name a kubeconfig file with --kubeconfig.")
		}
		report, _, err := j.edit(path, data)
		if err == nil && report.Changed() {
			err = fsutil.CheckReplaceable(path)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		reports = append(reports, report)
	}
	if len(o.CacheFiles) > 0 && len(unknownPlugins(reports)) > 1 {
		return nil, diagnose.Usage("--cache-files would describe several different plugins, and each keeps its account in its own files").
			Fix("Wrap one at a time, with --context.")
	}
	for i, report := range reports {
		if o.DryRun || !report.Changed() {
			continue
		}
		err := fsutil.EditKubeconfig(ctx, report.Path, func(old []byte) (edited []byte, err error) {
			reports[i], edited, err = j.edit(report.Path, old)
			return edited, err
		})
		if err != nil {
			return reports[:i], diagnose.Failure("cannot change %s: %w", report.Path, err)
		}
	}
	return reports, nil
}

func unknownPlugins(reports []Report) map[string]bool {
	commands := map[string]bool{}
	for _, report := range reports {
		for _, user := range report.Users {
			if user.Skipped == nil && user.unknown != "" {
				commands[user.unknown] = true
			}
		}
	}
	return commands
}

// Changed reports whether any user was.
func (r Report) Changed() bool {
	return slices.ContainsFunc(r.Users, func(u User) bool { return u.Skipped == nil })
}

func (j job) edit(path string, data []byte) (Report, []byte, error) {
	report := Report{Path: path}
	f, err := readFile(path, data)
	if err != nil {
		return report, nil, err
	}
	for _, b := range f.blocks() {
		if j.Context != "" && b.name != j.user {
			continue
		}
		user := User{Name: b.name}
		if len(j.CacheFiles) > 0 && b.whyUnknown(j.Env) != "" {
			user.unknown = b.resolve(b.user.Exec.Command)
		}
		user.Skipped = j.change(b, j.Options)
		if !errors.Is(user.Skipped, errNotWrapped) {
			report.Users = append(report.Users, user)
		}
	}
	edited, err := f.content()
	if err == nil && j.DryRun {
		report.Diff, err = f.diff()
	}
	return report, edited, err
}
