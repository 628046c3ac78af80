package provider

import (
	"encoding/json"
	"math/big"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// keyAttribute returns the attribute that takes a key, with the type of the modules' variable.
func keyAttribute(key spec.Key) schema.Attribute {
	text := terraform.Description(key)
	switch key.Type.Terraform {
	case spec.Bool.Terraform:
		return schema.BoolAttribute{Optional: true, MarkdownDescription: text}
	case spec.Port.Terraform:
		return schema.NumberAttribute{Optional: true, MarkdownDescription: text}
	case spec.List.Terraform:
		return schema.ListAttribute{Optional: true, MarkdownDescription: text, Sensitive: true, ElementType: types.StringType}
	case spec.Object.Terraform:
		return schema.MapAttribute{Optional: true, MarkdownDescription: text, Sensitive: true, ElementType: types.StringType}
	case spec.Anything.Terraform:
		return schema.DynamicAttribute{Optional: true, MarkdownDescription: text}
	}
	return schema.StringAttribute{Optional: true, MarkdownDescription: text, Sensitive: key.Secret || key.SecretIf != nil}
}

// readKeys returns settings with what a block gives to keys.
func readKeys(block tftypes.Value, keys spec.Schema, diags *diag.Diagnostics) (settings session.Settings) {
	var values map[string]tftypes.Value
	err := block.As(&values)
	if err != nil {
		addError(diags, "Cannot read the block", err)
		return settings
	}
	known := spec.Spec{}
	settings.Gaps = spec.Spec{}
	for _, key := range keys.Keys() {
		name := terraform.VariableName(key.Name)
		value := values[name]
		if !value.IsFullyKnown() {
			settings.Unknown = true
			settings.Gaps[key.Name] = textOf(value)
			continue
		}
		text, err := key.Parse(textOf(value))
		if err != nil && key.Type.Name == spec.PEM.Name {
			settings.Invalid = diagnose.Usage("%s %w", name, err)
			continue
		}
		if err != nil {
			addAttributeError(diags, path.Root(name), "Invalid kubemint settings", diagnose.Usage("%s %w", name, err))
			continue
		}
		if text != "" {
			known[key.Name] = text
		}
	}
	// Each value is good by itself, so this finds only keys that exclude each other.
	_, err = keys.Parse(known)
	if err != nil {
		addKeyError(diags, "Invalid kubemint settings", err, keys, known)
	}
	settings.Spec = known
	return settings
}

// textOf spells a value as a query would, with clusterstate.Unknown for what is unknown.
// Values of other types, which only `after` takes, give "".
func textOf(value tftypes.Value) string {
	var (
		text    string
		flag    bool
		number  big.Float
		items   []tftypes.Value
		entries map[string]tftypes.Value
	)
	switch {
	case !value.IsKnown():
		return clusterstate.Unknown
	case value.IsNull():
		return ""
	case value.As(&text) == nil:
		return text
	case value.As(&flag) == nil:
		return strconv.FormatBool(flag)
	case value.As(&number) == nil:
		return number.Text('f', -1)
	case value.As(&items) == nil:
		list := []json.RawMessage{}
		for _, item := range items {
			list = append(list, elementOf(item))
		}
		data, _ := json.Marshal(list)
		return string(data)
	case value.As(&entries) == nil:
		object := map[string]json.RawMessage{}
		for name, entry := range entries {
			object[name] = elementOf(entry)
		}
		data, _ := json.Marshal(object)
		return string(data)
	}
	return ""
}

// elementOf keeps a null as it is, so that parsing rejects it.
func elementOf(value tftypes.Value) json.RawMessage {
	if value.IsNull() {
		return json.RawMessage("null")
	}
	data, _ := json.Marshal(textOf(value))
	return data
}
