package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/source/ambient"
	"github.com/kubemint/kubemint/internal/spec"
)

// key covers all that can change which account the plugin speaks for.
func (p *plugin) key() string {
	parts := []string{"exec", p.path, stamp(p.path), spec.JSON(p.Args), spec.JSON(p.Env), source.ClusterKey(p.in.Cluster)}
	if cloud, known := ambient.ForProgram(p.name()); known && !p.isWrapper() {
		return digest.Of(append(parts, cloud.Inputs(p.in.Place, p.Args)...)...)
	}
	return digest.Of(append(parts, ambient.Everything(p.in.Place)...)...)
}

// isWrapper reports a shell script that merely bears a known name. It could
// pick the account from any variable.
func (p *plugin) isWrapper() bool {
	f, err := os.Open(p.path)
	if err != nil {
		return true
	}
	defer f.Close()
	head := make([]byte, 64)
	n, _ := f.Read(head)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	return strings.HasPrefix(line, "#!") && strings.Contains(line, "sh")
}

// stamp changes when the program is edited or a link leads elsewhere.
func stamp(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(target, " ", info.Size(), " ", info.ModTime().UnixNano())
}
