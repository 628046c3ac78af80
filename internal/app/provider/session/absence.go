package session

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// trueAbsence lets a 404 through only if it is the cluster's. A gateway that has
// lost its route answers 404 too, and the kubernetes provider would drop the object.
type trueAbsence struct{ client *kube.Client }

func (t trueAbsence) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.client.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusNotFound {
		return resp, err
	}
	// The body cannot tell: the API server's own 404 may be plain text, and a gateway's may be JSON.
	ctx, cancel := context.WithTimeout(req.Context(), probeTimeout)
	defer cancel()
	err = t.client.Accepted(ctx)
	// A gateway that forbids discovery still has its route.
	if err != nil && kube.Code(err) != http.StatusForbidden {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("a 404 may not be the cluster's own: %w", err)
	}
	return resp, nil
}
