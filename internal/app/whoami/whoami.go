// Package whoami asks clusters whom they take a credential for.
package whoami

import (
	"context"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// parallel bounds the plugins that run at once. A cloud's CLI takes a second of CPU to start.
const parallel = 16

// An Answer is what one cluster said. It holds no secret.
type Answer struct {
	Context   string    `json:"context,omitempty"`
	Server    string    `json:"server,omitempty"`
	User      string    `json:"user,omitempty"`
	Groups    []string  `json:"groups,omitempty"`
	Source    string    `json:"source,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Error is set, by AskAll only, in place of an answer.
	Error *diagnose.Report `json:"error,omitempty"`
}

// Ask asks r's cluster once, without waiting for it to come up. Even after an error, the answer says who was asked.
func Ask(ctx context.Context, r access.Request) (Answer, error) {
	a, err := access.Open(ctx, r)
	if err != nil {
		return Answer{Context: r.Pin.Context}, err
	}
	defer a.Close()
	server := a.Cluster.Server
	answer := Answer{Context: a.Request().Pin.Context, Server: server, Source: strings.TrimSuffix(a.Label(), " at "+server)}
	user, err := access.Whoami(ctx, a.Client())
	switch {
	case kube.Code(err) == http.StatusNotFound, err == nil && user.Username == "":
		return answer, diagnose.Failure("%s does not say whom it takes us for", server).
			Fix("That needs Kubernetes 1.28 or later. `kubemint inspect` shows what the credential itself says.")
	case err != nil:
		return answer, a.Explain(ctx, err)
	}
	answer.User, answer.Groups, answer.ExpiresAt = user.Username, user.Groups, a.Transport().Expiry()
	return answer, nil
}

// AskAll answers for each request, in order. It prompts for nothing, and gives each at most timeout.
func AskAll(ctx context.Context, requests []access.Request, timeout time.Duration) []Answer {
	answers := make([]Answer, len(requests))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, r := range requests {
		group.Go(func() error {
			answers[i] = askQuietly(ctx, r, timeout)
			return nil
		})
	}
	_ = group.Wait()
	return answers
}

func askQuietly(ctx context.Context, r access.Request, timeout time.Duration) Answer {
	r.Interactive, r.Client.Interactive, r.Stderr = false, false, nil
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A moment longer, in which Ask stops its plugin. A refresh that must not be dropped may take longer still.
	backstop, stop := context.WithTimeout(context.WithoutCancel(ctx), timeout+2*time.Second)
	defer stop()
	answer, err := retry.Within(backstop, func() (Answer, error) { return Ask(limited, r) })
	if err == nil {
		return answer
	}
	if limited.Err() != nil {
		err = diagnose.Failure("no answer within %s", timeout).Fix("Allow more with --timeout, or ask this context alone.")
	}
	answer.Context, answer.Error = r.Pin.Context, new(r.Wording.Explain(err))
	return answer
}
