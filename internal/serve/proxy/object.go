package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// protobufMagic starts an object in protobuf, which typed clients use for the built-in kinds.
const protobufMagic = "k8s\x00"

// An object is a Kubernetes object of any kind, as JSON or protobuf.
type object struct {
	meta metav1.ObjectMeta
	data []byte
	// reused says that it was read before the request for which it is used.
	reused bool
}

// decode reads data in either encoding, and returns the kind that a protobuf envelope names.
func decode(data []byte, into interface{ Unmarshal([]byte) error }) (protobufKind string, err error) {
	wrapped, isProtobuf := bytes.CutPrefix(data, []byte(protobufMagic))
	if !isProtobuf {
		return "", json.Unmarshal(data, into)
	}
	var envelope runtime.Unknown
	err = envelope.Unmarshal(wrapped)
	return envelope.Kind, errors.Join(err, into.Unmarshal(envelope.Raw))
}

// statusOf returns the Status in a failure, or an empty one.
func statusOf(resp *http.Response) metav1.Status {
	var status metav1.Status
	data, _ := Peek(resp, maxWhole)
	kind, err := decode(data, &status)
	if err != nil || status.Kind != "Status" && kind != "Status" {
		return metav1.Status{}
	}
	return status
}

func parseObject(data []byte) (object, error) {
	var partial metav1.PartialObjectMetadata
	_, err := decode(data, &partial)
	return object{meta: partial.ObjectMeta, data: data}, err
}

// A metadataField is a value in an object's metadata, in both encodings.
type metadataField struct {
	name   string
	json   []byte
	number protowire.Number
	wire   string
}

func textField(name string, number protowire.Number, value string) metadataField {
	encoded, _ := json.Marshal(value) // a string always encodes
	return metadataField{name: name, json: encoded, number: number, wire: value}
}

func nameField(value string) metadataField    { return textField("name", 1, value) }
func uidField(value string) metadataField     { return textField("uid", 5, value) }
func versionField(value string) metadataField { return textField("resourceVersion", 6, value) }

// WithAnnotation returns a copy of req whose object has one more annotation. A body that is no object stays as it is.
func (req Request) WithAnnotation(key, value string) Request {
	meta := req.Metadata()
	metav1.SetMetaDataAnnotation(&meta, key, value)
	all, _ := json.Marshal(meta.Annotations) // strings always encode
	entry := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), key)
	entry = protowire.AppendString(protowire.AppendTag(entry, 2, protowire.BytesType), value)
	body, err := setMetadata(req.ReadBody(), metadataField{name: "annotations", json: all, number: 12, wire: string(entry)})
	if err != nil {
		body = req.ReadBody()
	}
	return req.WithBody(body)
}

// setMetadata returns an object, or a patch in the form of one, with these fields set and all else as it was.
func setMetadata(data []byte, fields ...metadataField) ([]byte, error) {
	if wrapped, isProtobuf := bytes.CutPrefix(data, []byte(protobufMagic)); isProtobuf {
		return setProtobufMetadata(wrapped, fields)
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	metadata := map[string]json.RawMessage{}
	if given, ok := members["metadata"]; ok && json.Unmarshal(given, &metadata) != nil || members == nil || metadata == nil {
		return nil, errors.New("the body is no object with metadata")
	}
	for _, field := range fields {
		metadata[field.name] = field.json
	}
	members["metadata"], _ = json.Marshal(metadata) // it was JSON already
	return json.Marshal(members)
}

// setProtobufMetadata needs no schema. Every kind has its metadata in field 1, and a decoder merges a second one into the first.
func setProtobufMetadata(wrapped []byte, fields []metadataField) ([]byte, error) {
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(wrapped); err != nil {
		return nil, err
	}
	var metadata []byte
	for _, field := range fields {
		metadata = protowire.AppendTag(metadata, field.number, protowire.BytesType)
		metadata = protowire.AppendString(metadata, field.wire)
	}
	envelope.Raw = protowire.AppendTag(envelope.Raw, 1, protowire.BytesType)
	envelope.Raw = protowire.AppendBytes(envelope.Raw, metadata)
	wrapped, err := envelope.Marshal()
	return append([]byte(protobufMagic), wrapped...), err
}
