package cachekey

import (
	"os"
	"path/filepath"
	"strings"
)

// ownCache covers the cache that a plugin keeps by itself. That can hold another account than the cloud's
// settings name, and a new sign-in may change nothing else.
func (p Plugin) ownCache() (key Key) {
	env := withHome(p.Env)
	switch programName(p.Path) {
	case "gke-gcloud-auth-plugin":
		// It lies beside the kubeconfig.
		for _, config := range append(filepath.SplitList(env.Vars.Get("KUBECONFIG")), "~/.kube/config") {
			file, _ := File(filepath.Join(filepath.Dir(env.Abs(config)), "gke_gcloud_auth_plugin_cache"))
			key = key.With(file)
		}
	case "kubelogin":
		dirs := []string{"~/.kube/cache/kubelogin", env.Vars.Get("KUBECACHEDIR")}
		words := strings.Split(strings.ReplaceAll(strings.Join(p.Args, "\n"), "cache-dir=", "cache-dir\n"), "\n")
		for i := 1; i < len(words); i++ {
			if strings.HasSuffix(words[i-1], "cache-dir") {
				dirs = append(dirs, words[i])
			}
		}
		for _, dir := range dirs {
			for _, path := range meanings(env, dir) {
				key = key.With(signIns(path))
			}
		}
	}
	return key
}

// signIns covers the files in dir with their times, since signing in again as one user writes the same text again.
func signIns(dir string) Key {
	key, _ := Folder(dir)
	entries, _ := os.ReadDir(dir) // Folder has turned the cache off if this fails
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !info.IsDir() {
			key = key.With(Contents(info.ModTime().UTC().String()))
		}
	}
	return key
}
