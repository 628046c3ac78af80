package endpoint

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"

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
}

func unwrapProtobuf(data []byte) (envelope runtime.Unknown, isProtobuf bool, err error) {
	data, isProtobuf = bytes.CutPrefix(data, []byte(protobufMagic))
	if isProtobuf {
		err = envelope.Unmarshal(data)
	}
	return envelope, isProtobuf, err
}

func typeOf(data []byte) (kind metav1.TypeMeta, err error) {
	err = json.Unmarshal(data, &kind)
	return kind, err
}

// statusOf returns the Status in a failure, or an empty one.
func statusOf(resp *http.Response) metav1.Status {
	var status metav1.Status
	data, _ := peek(resp, maxWhole)
	envelope, isProtobuf, err := unwrapProtobuf(data)
	if isProtobuf {
		err = errors.Join(err, status.Unmarshal(envelope.Raw))
		status.Kind = envelope.Kind
	} else {
		err = json.Unmarshal(data, &status)
	}
	if err != nil || status.Kind != "Status" {
		return metav1.Status{}
	}
	return status
}

func parseObject(data []byte) (object, error) {
	var partial metav1.PartialObjectMetadata
	envelope, isProtobuf, err := unwrapProtobuf(data)
	if isProtobuf {
		err = errors.Join(err, partial.Unmarshal(envelope.Raw))
	} else {
		err = json.Unmarshal(data, &partial)
	}
	return object{meta: partial.ObjectMeta, data: data}, err
}

func (o object) isProtobuf() bool { return bytes.HasPrefix(o.data, []byte(protobufMagic)) }

// fields are the values of an object by their paths. A list's length counts as one of them, and zero values are left out.
type fields map[string]string

// content returns what a client can set in o: all but the server's own metadata and, unless withStatus is set, the status.
func (o object) content(withStatus bool) fields {
	found := fields{}
	meta, _ := json.Marshal(metav1.ObjectMeta{
		Labels: o.meta.Labels, Annotations: o.meta.Annotations, Finalizers: o.meta.Finalizers, OwnerReferences: o.meta.OwnerReferences,
	})
	found.addJSON("/metadata", meta)
	envelope, isProtobuf, _ := unwrapProtobuf(o.data) // parseObject has accepted it
	if isProtobuf {
		// Field 1 is the metadata. Where there is a status, clients send it empty or as they read it.
		message := splitMessage(envelope.Raw)
		delete(message, 1)
		if envelope.APIVersion == "v1" && envelope.Kind == "Secret" {
			message.foldStringData()
		}
		found.addMessage("", message, 0)
		return found
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(o.data, &members)
	var secret struct{ StringData map[string]string }
	if string(members["kind"]) == `"Secret"` && json.Unmarshal(o.data, &secret) == nil {
		delete(members, "stringData")
	}
	for name, value := range members {
		if name != "metadata" && name != "apiVersion" && name != "kind" && (name != "status" || withStatus) {
			found.addJSON("/"+name, value)
		}
	}
	// The server stores a Secret's stringData as data.
	for key, value := range secret.StringData {
		found.addTree("/data/"+strconv.Quote(key), base64.StdEncoding.EncodeToString([]byte(value)))
	}
	return found
}

func (f fields) addJSON(path string, data []byte) {
	var tree any // an object of any kind has no type here
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // it is part of a document that has been parsed
	f.addTree(path, tree)
}

func (f fields) addTree(path string, tree any) {
	switch value := tree.(type) {
	case map[string]any:
		for name, member := range value {
			f.addTree(path+"/"+strconv.Quote(name), member)
		}
	case []any:
		f.add(path+lengthSuffix, strconv.Itoa(len(value)))
		for i, item := range value {
			f.addTree(path+"/"+strconv.Itoa(i), item)
		}
	case string:
		if value != "" {
			f[path] = value
		}
	case json.Number:
		f.add(path, value.String())
	case bool:
		if value {
			f[path] = "true"
		}
	}
}

const lengthSuffix = "/#"

func (f fields) add(path, number string) {
	if number != "0" {
		f[path] = number
	}
}

// A message is the encoded values of each field of a protobuf message.
type message map[protowire.Number][]wireValue

type wireValue struct {
	data    []byte
	isBytes bool
}

// splitMessage returns nil if data is no message.
func splitMessage(data []byte) message {
	split := message{}
	for len(data) > 0 {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 {
			return nil
		}
		_, _, tag := protowire.ConsumeTag(data)
		value := wireValue{data: data[tag:size], isBytes: wireType == protowire.BytesType}
		if value.isBytes {
			value.data, _ = protowire.ConsumeBytes(value.data)
		}
		split[number] = append(split[number], value)
		data = data[size:]
	}
	return split
}

// foldStringData puts a Secret's stringData among its data, as the server does.
func (m message) foldStringData() {
	const data, stringData = 2, 4
	entries := slices.Concat(m[data], m[stringData])
	slices.SortFunc(entries, func(a, b wireValue) int { return bytes.Compare(a.data, b.data) })
	if len(entries) > 0 {
		m[data] = entries
	}
	delete(m, stringData)
}

// maxDepth is beyond the nesting of any built-in kind.
const maxDepth = 24

// addMessage has no schema, so a string that reads as a message counts as one. Equal strings still give equal fields.
func (f fields) addMessage(path string, m message, depth int) {
	for number, values := range m {
		for i, value := range values {
			at := path + "/" + strconv.Itoa(int(number)) + "/" + strconv.Itoa(i)
			var inner message
			if value.isBytes && depth < maxDepth {
				inner = splitMessage(value.data)
			}
			if inner != nil {
				f.addMessage(at, inner, depth+1)
			} else if value.isBytes || !bytes.Equal(value.data, []byte{0}) {
				f[at] = string(value.data)
			}
		}
	}
}
