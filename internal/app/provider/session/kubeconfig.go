package session

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/publish"
)

// kubeconfigDir ignores TF_DATA_DIR, since consumers keep the path in their state and it must fit every machine.
const kubeconfigDir = ".terraform/kubemint"

// newKubeconfigPath is random, so that no two workspaces or aliases share a file.
func newKubeconfigPath(name string) string {
	return path.Join(kubeconfigDir, cmp.Or(name, "cluster")+"-"+randomName())
}

// kubeconfigFile takes only the last part of a path from the state, which can therefore name no other file.
func (s *Session) kubeconfigFile(relative string) string {
	return filepath.Join(s.settings.Env.Abs(kubeconfigDir), filepath.Base(filepath.Join("/", relative)))
}

// writeKubeconfig only warns, since most stacks never read the file.
func (s *Session) writeKubeconfig(ctx context.Context, relative string, a *access.Access) []Warning {
	if relative == "" {
		return nil
	}
	err := publish.Secrets(ctx, a, fsutil.Keep)
	if err == nil {
		err = publish.Write(ctx, a, s.kubeconfigFile(relative), publish.Options{Write: fsutil.Keep})
	}
	if err != nil {
		// An older file might lead to another cluster or identity.
		s.removeKubeconfig(relative)
		return []Warning{{"Cannot write the file at kubeconfig_path", err}}
	}
	return nil
}

func (s *Session) removeKubeconfig(relative string) {
	if relative != "" {
		_ = os.Remove(s.kubeconfigFile(relative)) // it may never have been on this machine
	}
}
