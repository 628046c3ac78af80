package tfstate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const lockAnnotation = "app.terraform.io/lock-info"

// A Lock is the engines' own record of who holds the state. As an error, it is
// someone else's.
type Lock struct {
	ID, Operation, Who string
	Created            time.Time
}

func (l Lock) Error() string {
	text := fmt.Sprintf("the state is locked, with ID %.80s", l.ID)
	if l.Who != "" {
		text += fmt.Sprintf(", by %.80s for %.40s since %s", l.Who, l.Operation, l.Created.UTC().Format(time.RFC3339))
	}
	return diagnose.Printable(text)
}

type lease struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Holder *string `json:"holderIdentity,omitempty"`
	} `json:"spec"`
}

func (l lease) lock() (lock Lock) {
	_ = json.Unmarshal([]byte(l.Metadata.Annotations[lockAnnotation]), &lock)
	lock.ID = *l.Spec.Holder
	return lock
}

func (loc Location) leaseRef() resource.Ref {
	return resource.Lease.At(loc.Namespace, "lock-"+loc.chunk(0).Name)
}

// lease is empty if nobody has ever locked the state.
func (loc Location) lease(ctx context.Context, client *kube.Client) (lease, error) {
	l, err := resource.Get[lease](ctx, client, loc.leaseRef())
	if resource.Missing(err) {
		err = nil
	}
	return l, err
}

// CheckUnlocked returns a Lock if the state has one.
func (loc Location) CheckUnlocked(ctx context.Context, client *kube.Client) error {
	l, err := loc.lease(ctx, client)
	if err != nil || l.Spec.Holder == nil {
		return err
	}
	return l.lock()
}

// Lock takes the lock as an engine would, or returns the Lock in its way.
func (loc Location) Lock(ctx context.Context, client *kube.Client, lock Lock) error {
	l, err := loc.lease(ctx, client)
	switch {
	case err != nil:
		return err
	case l.Spec.Holder != nil && *l.Spec.Holder == lock.ID:
		return nil
	case l.Spec.Holder != nil:
		return l.lock()
	}
	info, err := json.Marshal(lock)
	if err != nil {
		return err
	}
	ref := loc.leaseRef()
	method, path := http.MethodPut, ref.Path()
	if l.Metadata.Name == "" {
		method, path = http.MethodPost, ref.Collection()
		l.Metadata.Name, l.Metadata.Labels = ref.Name, loc.labels(nil)
	}
	l.Spec.Holder = &lock.ID
	metav1.SetMetaDataAnnotation(&l.Metadata, lockAnnotation, string(info))
	_, err = kube.Send[struct{}](ctx, client, method, path, l)
	return ref.Explain("take", err)
}

// Unlock frees the lock only if it has this ID.
func (loc Location) Unlock(ctx context.Context, client *kube.Client, id string) error {
	l, err := loc.lease(ctx, client)
	if err != nil || l.Spec.Holder == nil || *l.Spec.Holder != id {
		return err
	}
	l.Spec.Holder = nil
	delete(l.Metadata.Annotations, lockAnnotation)
	_, err = kube.Send[struct{}](ctx, client, http.MethodPut, loc.leaseRef().Path(), l)
	return loc.leaseRef().Explain("free", err)
}

// UnlockCommand is for an operator who has no engine to run force-unlock with.
// It does nothing unless the lock still has this ID.
func (loc Location) UnlockCommand(lock Lock) string {
	const holder = "/spec/holderIdentity"
	patch, _ := json.Marshal([]map[string]string{{"op": "test", "path": holder, "value": lock.ID}, {"op": "remove", "path": holder}})
	return diagnose.Command("kubectl", "patch", "lease", loc.leaseRef().Name,
		"--namespace="+loc.Namespace, "--type=json", "--patch="+string(patch))
}
