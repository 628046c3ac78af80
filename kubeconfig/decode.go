package kubeconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/base/yamlutil"
)

func decode(content, dir string) (*api.Config, error) {
	config, err := load(content)
	if err != nil {
		mended, failed := load(text.Dedent(content))
		if failed != nil {
			return nil, fmt.Errorf("not a kubeconfig%w", err)
		}
		config = mended
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return config, clientcmd.ResolvePaths(clientcmd.GetConfigFileReferences(config), dir)
}

func load(content string) (*api.Config, error) {
	if err := yamlutil.Check(content, fsutil.MaxSize); err != nil {
		return nil, fmt.Errorf(": %w", err)
	}
	if config, ok := loadElided(content); ok {
		return config, nil
	}
	config, err := clientcmd.Load([]byte(content))
	if err != nil {
		return nil, errors.New(cause(err.Error()))
	}
	return config, nil
}

// cause takes from the parser's message only what cannot be a secret, ready to follow "not a kubeconfig".
func cause(message string) string {
	for _, known := range []struct{ pattern, cause string }{
		{`^yaml: (line \d+):`, ": the YAML breaks at $1"},
		{`illegal base64`, ": a certificate or key field is not base64"},
		{`duplicate name`, ": two clusters, users or contexts have one name"},
		{`^no kind "Config" is registered`, ": its apiVersion must be v1"},
		{`^no kind "`, ": its kind must be Config, with a capital C"},
		{`cannot unmarshal (number|bool) into Go struct field \w*\.([-.\w]+) of type string`, ": $2 must be text, so put that $1 in quotes"},
		{`cannot unmarshal (\w+) into Go struct field \w*\.([-.\w]+) of type`, ": $2 has a value of the wrong type ($1)"},
	} {
		pattern := regexp.MustCompile(known.pattern)
		if match := pattern.FindStringSubmatchIndex(message); match != nil {
			return string(pattern.ExpandString(nil, known.cause, message, match))
		}
	}
	return ""
}
