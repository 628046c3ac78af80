//go:build unix

package e2e

import (
	"io"
	"os"
	"strings"
	"sync"

	"github.com/creack/pty"
)

// A console is a command at a terminal of its own.
type console struct {
	*os.File
	wait func() error
	text func() string
}

func (m machine) atTerminal(name string, args ...string) console {
	cmd := m.command(name, args...)
	terminal := must(pty.Start(cmd))(m.t)
	m.t.Cleanup(func() { _ = terminal.Close() })
	screen := &syncBuffer{}
	go func() { _, _ = io.Copy(screen, terminal) }()
	return console{File: terminal, wait: cmd.Wait, text: screen.String}
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
