package cachekey

import (
	"os"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// volatile names the variables that differ between one client and the next and
// say nothing about who the user is. A trailing * matches any ending.
var volatile = []string{
	// Shells.
	"_", "SHLVL", "PWD", "OLDPWD", "SHELL_SESSION_*", "STARSHIP_SESSION_KEY", "ATUIN_SESSION", "ATUIN_HISTORY_ID", "POSH_SESSION_ID",
	"POSH_PID", "MCFLY_SESSION_ID", "MCFLY_HISTORY", "P9K_TTY", "_P9K_TTY", "_P9K_SSH_TTY", "FISH_PID",
	// Terminals and multiplexers.
	"TERM", "COLORTERM", "COLORFGBG", "COLUMNS", "LINES", "TTY", "GPG_TTY", "WINDOWID", "WINDOW", "STY", "TMUX", "TMUX_PANE",
	"TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TERM_SESSION_ID", "ITERM_SESSION_ID", "WT_SESSION", "WT_PROFILE_ID", "WSL_INTEROP",
	"ZELLIJ*", "KITTY_*", "WEZTERM_*", "ALACRITTY_*", "GHOSTTY_*", "KONSOLE_*", "GNOME_TERMINAL_*", "TERMINATOR_*", "TILIX_ID", "VTE_VERSION",
	// Login sessions.
	"SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "XDG_SESSION_ID", "XDG_ACTIVATION_TOKEN", "DESKTOP_STARTUP_ID", "SECURITYSESSIONID",
	"INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID",
	// Editors.
	"VSCODE_*", "NVIM", "NVIM_LISTEN_ADDRESS", "VIM_TERMINAL", "INSIDE_EMACS", "TERMINAL_EMULATOR",
	// Clients, kubemint itself, and Terraform's plugin handshake.
	"KUBERNETES_EXEC_INFO", "KUBEMINT_LOG", "KUBEMINT_STORE", "KUBEMINT_CACHE_DIR", "KUBEMINT_FORWARD_*", "KUBEMINT_CALLERS",
	"KUBEMINT_CONTEXT", "KUBEMINT_RUN", "TF_LOG*", "TF_PLUGIN_MAGIC_COOKIE", "TF_TEMP_LOG_PATH",
	"PLUGIN_CLIENT_CERT", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_UNIX_SOCKET_DIR",
	"GKE_AUTH_PLUGIN_STRICT_CACHE_INVALIDATION",
}

// everything returns the key of a program that could take its account from any
// variable, from the files that those name, or from its folder.
func everything(env environ.Environment) Key {
	entries := slices.DeleteFunc(env.Vars.Matching("*"), func(entry string) bool { return environ.Matches(entry, volatile) })
	key := New(env.Dir).With(New(entries...))
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case strings.HasSuffix(strings.ToUpper(name), "_FILE"):
			key = key.With(namedFile(env, name, value))
		case strings.HasPrefix(value, "/"):
			key = key.With(stream(value))
		}
	}
	return key
}

// namedFile returns the key of the file, if any, that an option or a variable names.
func namedFile(env environ.Environment, name, value string) (key Key) {
	if namesOutput(name) {
		return key
	}
	for _, path := range meanings(env, value) {
		file, _ := File(path)
		key = key.With(file)
	}
	return key
}

// meanings returns the paths that a program may take value for. Some, as aws does, expand $NAME and %NAME% themselves.
func meanings(env environ.Environment, value string) []string {
	if value == "" {
		return nil
	}
	parts := strings.Split(os.Expand(value, env.Vars.Get), "%")
	for i := 1; i < len(parts); i += 2 {
		parts[i] = env.Vars.Get(parts[i])
	}
	expanded := strings.Join(parts, "")
	if expanded == value || expanded == "" {
		return []string{env.Abs(value)}
	}
	return []string{env.Abs(value), env.Abs(expanded)}
}

// namesOutput recognises the names of what a program writes, which changes with
// every run. The last word decides: LOG_FILE is one, and LOG_READER_TOKEN_FILE is not.
func namesOutput(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "-", "_")
	for _, ending := range []string{"file", "path", "_"} {
		name = strings.TrimSuffix(name, ending)
	}
	word := name[strings.LastIndexByte(name, '_')+1:]
	return slices.Contains([]string{"log", "out", "output", "history", "trace"}, word)
}
