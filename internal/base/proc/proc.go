// Package proc holds what differs between systems about processes and terminals.
package proc

import "os"

// A Terminal is this process's controlling terminal, whatever has become of
// its standard streams.
type Terminal struct{ In, Out *os.File }

// OpenTerminal fails if there is no controlling terminal.
func OpenTerminal() (Terminal, error) {
	in, err := os.OpenFile(terminalIn, os.O_RDWR, 0)
	if err != nil {
		return Terminal{}, err
	}
	out, err := os.OpenFile(terminalOut, os.O_RDWR, 0)
	if err != nil {
		_ = in.Close()
		return Terminal{}, err
	}
	return Terminal{In: in, Out: out}, nil
}

// Close releases both files.
func (t Terminal) Close() {
	_ = t.In.Close()
	_ = t.Out.Close()
}
