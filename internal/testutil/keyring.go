package testutil

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Keyring is gnome-keyring, unlocked, on a session bus of its own.
type Keyring struct {
	Address string // for DBUS_SESSION_BUS_ADDRESS

	bus, daemon *Process
}

// StartKeyring keeps its files in dir. Call Stop even if it fails.
func StartKeyring(ctx context.Context, dir string) (k *Keyring, err error) {
	k = &Keyring{}
	env := []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "PATH=" + os.Getenv("PATH")}
	k.bus, err = StartProcess(filepath.Join(dir, "bus.log"), func(cmd *exec.Cmd) { cmd.Env = env },
		"dbus-run-session", "--", "sh", "-c", `echo "$DBUS_SESSION_BUS_ADDRESS" >"$HOME/address"; exec sleep 3600`)
	if err != nil {
		return k, err
	}
	err = k.bus.Await(ctx, func() error {
		data, _ := os.ReadFile(filepath.Join(dir, "address"))
		if k.Address = strings.TrimSpace(string(data)); k.Address == "" {
			return errors.New("no bus address")
		}
		return nil
	})
	if err != nil {
		return k, err
	}
	env = append(env, "DBUS_SESSION_BUS_ADDRESS="+k.Address)
	k.daemon, err = StartProcess(filepath.Join(dir, "keyring.log"), func(cmd *exec.Cmd) {
		cmd.Env, cmd.Stdin = env, strings.NewReader("password")
	}, "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	if err != nil {
		return k, err
	}
	// Asking the service itself too early would start a second, locked one.
	return k, k.daemon.Await(ctx, func() error {
		return k.send(ctx, "org.freedesktop.DBus", "/", "org.freedesktop.DBus.GetNameOwner", "string:org.freedesktop.secrets")
	})
}

func (k *Keyring) send(ctx context.Context, destination string, args ...string) error {
	return exec.CommandContext(ctx, "dbus-send",
		append([]string{"--bus=" + k.Address, "--print-reply", "--dest=" + destination}, args...)...).Run()
}

// Lock locks the keyring, as a screen saver does.
func (k *Keyring) Lock(ctx context.Context) error {
	return k.send(ctx, "org.freedesktop.secrets", "/org/freedesktop/secrets", "org.freedesktop.Secret.Service.Lock",
		"array:objpath:/org/freedesktop/secrets/collection/login")
}

// Signal sends the keyring's daemon a signal.
func (k *Keyring) Signal(sig os.Signal) error { return k.daemon.cmd.Process.Signal(sig) }

// Stop ends the keyring and its bus.
func (k *Keyring) Stop() {
	k.daemon.Kill()
	k.bus.Kill()
}
