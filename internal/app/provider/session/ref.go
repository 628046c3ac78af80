package session

import (
	"encoding/json"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/provider/renew"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const refFormat = 1

// A ref is what a plan saw. The engine carries it to the apply, inside the saved plan.
type ref struct {
	Format         int                      `json:"format"`
	Mode           Mode                     `json:"mode"`
	ID             string                   `json:"id,omitempty"`
	Cluster        clusterstate.Fingerprint `json:"cluster,omitzero"`
	KubeconfigPath clusterstate.Owner       `json:"kubeconfig_path,omitempty"`
	// Document is set if the apply may create or upgrade the cluster, and so change the built-in kinds.
	Document []byte `json:"document,omitempty"`
	// TokenOwner is set if the block has `renew`, and the plan has learned whose its token is.
	TokenOwner renew.Owner `json:"token_owner,omitzero"`
	// Silent says that the cluster did not answer during the plan. The plan passed all the same, so the apply may need no cluster either.
	Silent bool `json:"silent,omitempty"`
	// ListsCRDs is the plan's Settings.ListsCRDs, since a saved plan is applied with its own copy of the configuration.
	ListsCRDs bool `json:"lists_crds,omitempty"`
	// Record is a copy of the state: Terraform does not send an unchanged resource at apply.
	Record *clusterstate.Record `json:"record,omitempty"`
}

func (r ref) String() string {
	data, _ := json.Marshal(r) // strings always encode
	return string(data)
}

func parseRef(text string) (ref, error) {
	var r ref
	if json.Unmarshal([]byte(text), &r) != nil || r.Format != refFormat {
		return r, diagnose.Usage("cluster is not a ref that this version of the provider wrote").
			Fix("Pass the `ref` output of modules/cluster-state.")
	}
	return r, nil
}

// state returns the copy of the state that r carries, or nil.
func (r ref) state() *clusterstate.State {
	if r.Record == nil {
		return nil
	}
	return &clusterstate.State{ID: r.ID, KubeconfigPath: string(r.KubeconfigPath), Record: *r.Record}
}
