package apischema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-faster/jx"
)

// A copier reads one JSON value and writes what is kept of it. The documents have tens of megabytes, so they are never parsed whole.
type copier func(*jx.Decoder, *jx.Encoder) error

func whole(d *jx.Decoder, e *jx.Encoder) error {
	raw, err := d.RawAppend(nil)
	e.Raw(raw)
	return err
}

// members copies each member of an object with the copier that choose returns, and leaves it out if that is nil.
func members(choose func(name string) copier) copier {
	return func(d *jx.Decoder, e *jx.Encoder) error {
		if d.Next() != jx.Object {
			return whole(d, e) // as additionalProperties: true is
		}
		e.ObjStart()
		defer e.ObjEnd()
		return d.Obj(func(d *jx.Decoder, name string) error {
			keep := choose(name)
			if keep == nil {
				return d.Skip()
			}
			e.FieldStart(name)
			return keep(d, e)
		})
	}
}

func only(kept map[string]copier) copier {
	return members(func(name string) copier { return kept[name] })
}

func values(each copier) copier { return members(func(string) copier { return each }) }

// items copies each item of an array, or the value itself if it is none.
func items(each copier) copier {
	return func(d *jx.Decoder, e *jx.Encoder) error {
		if d.Next() != jx.Array {
			return each(d, e)
		}
		e.ArrStart()
		defer e.ArrEnd()
		return d.Arr(func(d *jx.Decoder) error { return each(d, e) })
	}
}

// undescribed copies a schema without its descriptions. The names under "properties" are fields, so one of those may be "description".
func undescribed(d *jx.Decoder, e *jx.Encoder) error {
	return members(func(name string) copier {
		switch name {
		case "description":
			return nil
		case "properties":
			return values(undescribed)
		case "items", "additionalProperties":
			return items(undescribed)
		}
		return whole
	})(d, e)
}

func filter(document io.Reader, keep copier) ([]byte, error) {
	var e jx.Encoder
	err := keep(jx.Decode(document, 64<<10), &e)
	return slices.Clone(e.Bytes()), err
}

// FilterOpenAPI reduces /openapi/v2 to the types of its kinds, and to what Parse needs of its paths.
func FilterOpenAPI(document io.Reader) ([]byte, error) {
	post := only(map[string]copier{"x-kubernetes-group-version-kind": whole})
	return filter(document, only(map[string]copier{
		"swagger": whole, "info": whole, "definitions": values(undescribed), "paths": values(only(map[string]copier{"post": post})),
	}))
}

// FilterCRDs reduces a list of CRDs to the names and types of their kinds.
func FilterCRDs(list io.Reader) ([]byte, error) {
	version := only(map[string]copier{"name": whole, "served": whole, "schema": only(map[string]copier{"openAPIV3Schema": undescribed})})
	crd := only(map[string]copier{
		"apiVersion": whole, "kind": whole, "metadata": only(map[string]copier{"name": whole, "uid": whole, "generation": whole}),
		"spec": only(map[string]copier{"group": whole, "names": whole, "scope": whole, "versions": items(version)}),
	})
	return filter(list, only(map[string]copier{"apiVersion": whole, "kind": whole, "items": items(crd)}))
}

// Definitions returns an OpenAPI document with the definitions of live, less those of the
// given CRDs, which kubernetes_manifest reads from the CRDs themselves. Those of planned, if it is set, win.
func Definitions(live []byte, crds []json.RawMessage, planned *Document) ([]byte, error) {
	omitted, err := definitionNames(crds)
	if err != nil {
		return nil, fmt.Errorf("the cluster's CRDs: %w", err)
	}
	definitions := map[string]json.RawMessage{}
	err = jx.DecodeBytes(live).Obj(func(d *jx.Decoder, member string) error {
		if member != "definitions" {
			return d.Skip()
		}
		return d.Obj(func(d *jx.Decoder, name string) error {
			raw, err := d.Raw()
			if !omitted[name] {
				definitions[name] = json.RawMessage(raw)
			}
			return err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("the cluster's OpenAPI document: %w", err)
	}
	for name, own := range cmp.Or(planned, &Document{}).Definitions {
		definitions[name], _ = json.Marshal(own) // plain structs always encode
	}
	return json.Marshal(struct {
		Swagger     string                     `json:"swagger"`
		Definitions map[string]json.RawMessage `json:"definitions"`
	}{"2.0", definitions})
}

// definitionNames returns the names under which the server publishes the kinds of crds, such as com.example.v1.Widget.
func definitionNames(crds []json.RawMessage) (map[string]bool, error) {
	names := map[string]bool{}
	for _, raw := range crds {
		var crd struct {
			Spec struct {
				Group    string
				Names    struct{ Kind, ListKind string }
				Versions []struct{ Name string }
			}
		}
		if err := json.Unmarshal(raw, &crd); err != nil {
			return nil, err
		}
		domain := strings.Split(crd.Spec.Group, ".")
		slices.Reverse(domain)
		for _, version := range crd.Spec.Versions {
			prefix := strings.Join(domain, ".") + "." + version.Name + "."
			names[prefix+crd.Spec.Names.Kind], names[prefix+crd.Spec.Names.ListKind] = true, true
		}
	}
	return names, nil
}
