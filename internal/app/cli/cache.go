package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
)

func newCache() *cobra.Command {
	return group("cache", "Show or clear what is stored", newCacheList(), newCacheClear())
}

func newCacheList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List cached credentials, inline secrets, sign-ins and backups",
		Long: `Lists what is stored, and whether each entry is encrypted with the key in the OS
keyring or is a plain file of mode 0600. It shows no secret.`,
		Example: "  kubemint cache list --json",
		Args:    noArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := openStore()
		if err != nil {
			return err
		}
		entries, err := s.List(store.Credentials, store.Secrets, store.SignIns)
		backups, unlisted := s.ListBackups()
		if err := cmp.Or(err, unlisted); err != nil {
			return unreadableCache(err)
		}
		entries = append(entries, backups...)
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(entries)
		}
		var rows [][]string
		for _, e := range entries {
			kind := strings.TrimSuffix(string(e.Kind), "s")
			id, expires := "-", "never"
			if e.Kind != store.Backups {
				id, expires = e.ID[:12], e.Expires.Format(time.RFC3339)
			}
			rows = append(rows, []string{id, kind, e.Storage, expires, e.Label})
		}
		return printTable(cmd, "Nothing is stored in "+s.Dir()+".", "ID KIND STORAGE EXPIRES FOR", rows)
	}
	return cmd
}

func newCacheClear() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clear",
		Short: "Remove cached credentials",
		Long: `Removes the credentials, which can be minted again. Inline secrets cannot, so they
stay unless --all is given, and sign-ins stay until "logout". A keyring that
failed is tried again afterwards.`,
		Example: "  kubemint cache clear",
		Args:    noArgs,
	}
	all := cmd.Flags().Bool("all", false, "Remove inline secrets too; kubeconfigs that need them stop working until the next plan")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *all {
			return clearStore(cmd, store.Credentials, store.Secrets)
		}
		return clearStore(cmd, store.Credentials)
	}
	return cmd
}

func clearStore(cmd *cobra.Command, kinds ...store.Kind) error {
	s, err := openStore()
	if err != nil {
		return err
	}
	removed, err := s.Clear(kinds...)
	return reportRemoved(cmd, removed, err)
}

func reportRemoved(cmd *cobra.Command, removed int, err error) error {
	if err != nil {
		return unreadableCache(err)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Entries removed: %d\n", removed)
	return err
}

func unreadableCache(err error) error {
	return diagnose.Failure("cannot use the cache folder: %w", err).Fix("Check KUBEMINT_CACHE_DIR and the folder's owner.")
}

func openStore() (store.Store, error) {
	env, err := environment()
	if err != nil {
		return store.Store{}, err
	}
	return store.ForEnv(env)
}
