package endpoint

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/serve/adapter/helm"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// A handover is what a standby needs to answer in the place of some endpoints. It has nothing that opens the cluster.
type handover struct {
	Engine    proc.ID
	Endpoints []handedEndpoint
}

type handedEndpoint struct {
	Token    string
	CA, Key  []byte
	OnlyHelm bool
}

// StartStandby starts cmd, which must call ServeStandby. Should this process be killed, that one takes the endpoints'
// ports over until engine ends. Were they closed, the helm provider would count each release that it removes as gone.
func StartStandby(cmd *exec.Cmd, engine proc.ID, endpoints ...*Endpoint) (stop func(), err error) {
	h := handover{Engine: engine}
	for _, e := range endpoints {
		file, err := proc.Inherit(cmd, e.listener)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		h.Endpoints = append(h.Endpoints, handedEndpoint{Token: e.Token, CA: e.CA, Key: e.key, OnlyHelm: e.options.OnlyHelm})
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	err = cmd.Start()
	if err != nil {
		return nil, err
	}
	_ = json.NewEncoder(input).Encode(h) // a standby that cannot read it has ended
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

// ServeStandby waits until input ends, as it does when the process that called StartStandby does.
// It then fails every request in a way that keeps releases in the state.
func ServeStandby(input io.Reader) error {
	var h handover
	err := json.NewDecoder(input).Decode(&h)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, input)
	ended := proxy.HandlerFunc(func(proxy.Request) (*http.Response, error) {
		return nil, errors.New("the kubemint provider's process has ended, as it does when it is killed")
	})
	const firstInherited = 3
	for i, handed := range h.Endpoints {
		listener, err := net.FileListener(os.NewFile(uintptr(firstInherited+i), "listener"))
		if err != nil {
			return err
		}
		e := &Endpoint{Token: handed.Token, CA: handed.CA, key: handed.Key, listener: listener.(*net.TCPListener)}
		err = e.serve(NewRouter(Upstreams{Default: ended}, Options{Options: helm.Options{Applying: true}, OnlyHelm: handed.OnlyHelm}))
		if err != nil {
			return err
		}
		defer e.Close()
	}
	<-h.Engine.Ended()
	return nil
}
