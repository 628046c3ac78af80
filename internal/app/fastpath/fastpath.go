// Package fastpath answers a cache hit for a wrapped plugin before the rest of the program is
// initialised, which takes longer than the hit does. Only cmd/kubemint imports it.
//
// Go initialises a package once its imports are, and the clouds' SDKs and client-go all wait
// for net/http. So this package must not import that, even indirectly.
package fastpath

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/broker"
	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
)

func init() {
	if !wrapsPlugin(os.Args[1:]) {
		return
	}
	env, err := environ.FromOS()
	if err != nil {
		return
	}
	reply, hit := answer(os.Args, env)
	if !hit {
		return
	}
	if _, err := os.Stdout.Write(append(reply, '\n')); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// wrapsPlugin recognises the command lines that `kubemint wrap` writes.
func wrapsPlugin(args []string) bool {
	dash := slices.Index(args, "--")
	other := func(arg string) bool { return !strings.HasPrefix(arg, "--cache-") }
	return dash > 0 && dash < len(args)-1 && args[0] == "credential" && !slices.ContainsFunc(args[1:dash], other)
}

// answer returns what `kubemint credential` would print, if the cache has it. It finds only an entry that the
// full path stored under the very same key, so that path's checks held. Anything else is left to it.
func answer(commandLine []string, env environ.Environment) (reply []byte, hit bool) {
	r, err := recipe.Parse(commandLine[1:], spec.Schema{{Keys: []spec.Key{cachekey.EnvKey, cachekey.FilesKey}}})
	if err != nil || env.Vars.Get(environ.LogVar)+env.Vars.Get(environ.CallersVar) != "" {
		return nil, false
	}
	info := env.Vars.Get("KUBERNETES_EXEC_INFO")
	client, err := credential.ParseRequest(info)
	if err != nil {
		return nil, false
	}
	path, err := env.LookPath(r.Plugin[0])
	if err != nil {
		return nil, false
	}
	var cluster credential.Cluster
	if client.Cluster != nil {
		cluster = *client.Cluster
	}
	plugin := cachekey.Plugin{
		Path: path, Args: r.Plugin[1:], Env: env, Cluster: cachekey.Cluster(cluster),
		Declared: cachekey.DeclaredIn(r.Spec),
	}
	plugin.Env.Vars = env.Vars.Without(environ.SpecVar)
	config := broker.Config{
		Key: func() string { return plugin.Key().Entry(func() string { return "" }) },
		Dir: env.Vars.Get(environ.CacheDirVar), Store: env.Vars.Get(environ.StoreVar),
	}
	if info != "" {
		config.Caller = proc.Caller(commandLine, env.Vars)
	}
	b, err := broker.New(nil, config)
	if err != nil {
		return nil, false
	}
	c, hit := b.Cached(context.Background())
	if !hit {
		return nil, false
	}
	reply, err = client.Reply(c)
	return reply, err == nil
}
