package breakglass

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/app/breakglass/stack"
	"github.com/kubemint/kubemint/internal/base/environ"
)

const (
	objectVar   = "KUBEMINT_BREAK_GLASS"
	engineVar   = "KUBEMINT_ENGINE"
	stateDirVar = "KUBEMINT_STATE_DIR"

	runnerHome = "/home/runner"
	// maxVariable is what Linux allows one variable.
	maxVariable = 128 << 10

	// reserved are the variables that choose which code runs on this machine,
	// where it writes, or how it reaches the cluster. A final * matches the rest.
	reserved = `PATH PATHEXT HOME HOMEDRIVE HOMEPATH USERPROFILE APPDATA LOCALAPPDATA COMSPEC SYSTEMROOT PSMODULEPATH
		USER LOGNAME PWD OLDPWD TMP TEMP TMPDIR XDG_* DBUS_* TERM TERMINFO* TERMCAP INPUTRC
		LD_* DYLD_* GLIBC_* GCONV_PATH LOCPATH NLSPATH HOSTALIASES OPENSSL_* MALLOC_*
		SHELL SHELLOPTS BASH* ENV IFS CDPATH FPATH ZDOTDIR ZSH* NULLCMD READNULLCMD PROMPT* RPROMPT*
		SPROMPT RPS1 RPS2 PS0 PS1 PS2 PS3 PS4 HIST* MAILPATH
		EDITOR VISUAL VIM* EXINIT PAGER MANPAGER LESS* BROWSER GIT_* SSH_* SUDO_*
		PYTHON* PERL5* PERLLIB RUBYOPT RUBYLIB NODE_OPTIONS NODE_PATH JAVA_TOOL_OPTIONS _JAVA_OPTIONS CLASSPATH GODEBUG
		HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_* KUBE* HELM_KUBE* HELM_PLUGINS
		TF_CLI_* TERRAFORM_CONFIG TF_DATA_DIR TF_WORKSPACE TF_LOG* TF_PLUGIN_* TF_REATTACH_* TF_TEMP_LOG_PATH TOFU_CPU_PROFILE
		TFENV_* TOFUENV_* TENV_* ASDF_* MISE_* DIRENV_* STARSHIP_* SSLKEYLOGFILE GNUPGHOME`
)

func validVariable(name, value string) bool {
	return name != "" && !strings.ContainsAny(name, "=\x00") && !strings.Contains(value, "\x00") && len(name)+len(value)+2 <= maxVariable
}

// An environment is the operator's, changed for the engine and the command.
type environment struct {
	vars environ.Vars
	// was holds the operator's own value of each variable that changed: none
	// for those of the runner, and so no secret.
	was map[string]string
}

func newEnvironment(operator environ.Vars, kubeconfig string) *environment {
	return &environment{vars: environ.ForChild(operator, kubeconfig), was: map[string]string{}}
}

func (e *environment) unset(name string) {
	if _, changed := e.was[name]; !changed {
		e.was[name] = e.vars.Get(name)
	}
	e.vars = e.vars.Without(name)
}

func (e *environment) set(name, value string) {
	e.unset(name)
	e.vars = append(e.vars, name+"="+value)
}

// addRunner adds what does not displace the operator's own, and says what it left out.
func (e *environment) addRunner(m *stack.Module, home string) (notes []string) {
	var refused, kept []string
	offer := func(name, value string) {
		own := e.vars.Get(name)
		if own == "" {
			e.set(name, value)
		} else if own != value {
			kept = append(kept, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Env)) {
		value := m.Env[name]
		if environ.Matches(name, strings.Fields(reserved)) || !validVariable(name, value) {
			refused = append(refused, name)
			continue
		}
		if rest, ok := strings.CutPrefix(value, runnerHome+"/"); ok {
			value = filepath.Join(home, rest)
		}
		offer(name, value)
	}
	if m.CLIConfig != "" {
		offer("TF_CLI_CONFIG_FILE", m.CLIConfig)
	}
	if m.HasHome {
		e.set("HOME", home)
		if runtime.GOOS == "windows" {
			e.set("USERPROFILE", home)
		}
	}
	if len(refused) > 0 {
		notes = append(notes, fmt.Sprintf("the runner's %q, which a cluster may not set on this machine", refused))
	}
	if len(kept) > 0 {
		notes = append(notes, fmt.Sprintf("the runner's %q, since you have set your own", kept))
	}
	return notes
}

func (e *environment) addSession(object, engine, workspace, dir string) {
	// In a data folder of the operator's, init would find another stack's backend.
	e.unset("TF_DATA_DIR")
	e.unset("TF_WORKSPACE")
	if workspace != stack.DefaultWorkspace {
		e.set("TF_WORKSPACE", workspace)
	}
	e.set("PWD", dir)
	e.set(objectVar, object)
	e.set(engineVar, engine)
}
