package session

import (
	"encoding/json"

	"github.com/kubemint/kubemint/internal/app/provider/memory"
	"github.com/kubemint/kubemint/internal/app/provider/renew"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const refFormat = 1

// A ref is what a plan saw. The engine carries it to the apply, inside the saved plan.
type ref struct {
	Format         int                `json:"format"`
	Mode           Mode               `json:"mode"`
	ID             string             `json:"id,omitempty"`
	Cluster        memory.Fingerprint `json:"cluster,omitzero"`
	KubeconfigPath memory.Owner       `json:"kubeconfig_path,omitempty"`
	// Document is set if the apply may create or upgrade the cluster, and so change the built-in kinds.
	Document []byte `json:"document,omitempty"`
	// TokenOwner is set if the block has `renew`, and the plan has learned whose its token is.
	TokenOwner renew.Owner `json:"token_owner,omitzero"`
	// Silent says that the cluster did not answer the plan, which may therefore have needed none.
	Silent bool `json:"silent,omitempty"`
	// ListsCRDs is the plan's Settings.ListsCRDs, since a saved plan is applied with its own copy of the configuration.
	ListsCRDs bool `json:"lists_crds,omitempty"`
	// Record is the memory, of which an apply hears nothing if kubemint_cluster has no change.
	Record *memory.Record `json:"record,omitempty"`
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

// memory returns nil if r has no record.
func (r ref) memory() *memory.Memory {
	if r.Record == nil {
		return nil
	}
	return &memory.Memory{ID: r.ID, KubeconfigPath: string(r.KubeconfigPath), Record: *r.Record}
}
