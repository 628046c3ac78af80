package proxy

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// The objects compared here are all JSON that the API server wrote, so both have its defaults and its spelling of each value.

// A tree is a decoded object. Its kind is unknown, so its values have no type here.
type tree = map[string]any

// content returns o without what any write changes: its resourceVersion and its managedFields.
func (o object) content() tree {
	var content tree
	_ = utiljson.Unmarshal(o.data, &content) // parseObject has accepted it
	metadata, _ := content["metadata"].(tree)
	delete(metadata, "resourceVersion")
	delete(metadata, "managedFields")
	return content
}

func sameContent(a, b object) bool { return reflect.DeepEqual(a.content(), b.content()) }

// onlyStatusDiffers reports whether nobody but the writers of the status has touched an object between a and b.
// A value that was changed and then changed back still shows, in the generation or in the managedFields.
func onlyStatusDiffers(a, b object) bool {
	contentA, contentB := a.content(), b.content()
	delete(contentA, "status")
	delete(contentB, "status")
	return reflect.DeepEqual(contentA, contentB) && reflect.DeepEqual(a.managers(), b.managers())
}

// managers returns the entries of o's managedFields, less those for the status subresource.
func (o object) managers() []metav1.ManagedFieldsEntry {
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range o.meta.ManagedFields {
		if entry.Subresource != "status" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// ownedBy returns the fields of o that a field manager has set, in the FieldsV1 form, or nil.
func (o object) ownedBy(manager string) []byte {
	for _, entry := range o.meta.ManagedFields {
		if entry.Manager == manager && entry.Subresource == "" && entry.FieldsV1 != nil {
			fields, _ := json.Marshal(entry.FieldsV1) // it was JSON already
			return fields
		}
	}
	return nil
}

// sameOwnedFields reports whether a field manager owns the same fields in a and b, with the same values. It must own some.
func sameOwnedFields(manager string, a, b object) bool {
	var fields fieldSet
	owned := a.ownedBy(manager)
	return json.Unmarshal(owned, &fields) == nil && bytes.Equal(owned, b.ownedBy(manager)) && fields.agree(a.content(), b.content())
}

// A fieldSet is a node of FieldsV1. Its keys are "f:NAME" for a member, "k:KEYS" for the item
// of a list that has those keys, "v:VALUE" for an item that is that value, and "." for the node itself.
type fieldSet map[string]fieldSet

// agree reports whether a and b have equal values at each field of the set.
func (s fieldSet) agree(a, b any) bool {
	if len(s) == 0 {
		return reflect.DeepEqual(a, b)
	}
	for key, below := range s {
		partA, foundA := child(a, key)
		partB, foundB := child(b, key)
		if !foundA || !foundB || !below.agree(partA, partB) {
			return false
		}
	}
	return true
}

// child returns the part of a value that a key of a fieldSet selects. A member may be absent, as an empty one is.
func child(value any, key string) (part any, found bool) {
	form, text, _ := strings.Cut(key, ":")
	switch form {
	case ".", "v":
		return nil, true // being in the set is all that there is to compare
	case "f":
		members, _ := value.(tree)
		return members[text], true
	}
	var keys tree
	items, _ := value.([]any)
	if form != "k" || utiljson.Unmarshal([]byte(text), &keys) != nil {
		return nil, false
	}
	i := slices.IndexFunc(items, func(item any) bool { return hasMembers(item, keys) })
	if i < 0 {
		return nil, false
	}
	return items[i], true
}

func hasMembers(item any, want tree) bool {
	members, _ := item.(tree)
	for name, value := range want {
		if !reflect.DeepEqual(members[name], value) {
			return false
		}
	}
	return true
}
