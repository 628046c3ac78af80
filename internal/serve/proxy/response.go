package proxy

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// JSONType is the content type of JSON.
const JSONType = "application/json"

func decompressed(header http.Header, data []byte) (io.Reader, error) {
	if header.Get("Content-Encoding") == "gzip" {
		return gzip.NewReader(bytes.NewReader(data))
	}
	return bytes.NewReader(data), nil
}

// Peek returns the content of an answer that is no stream, if it is no longer than limit, and leaves it to be read.
func Peek(resp *http.Response, limit int) (content []byte, ok bool) {
	data, whole, _ := kube.Buffer(&resp.Body, resp.ContentLength, int64(limit))
	if !whole || resp.Header.Get("Content-Encoding") == "" {
		return data, whole
	}
	reader, err := decompressed(resp.Header, data)
	if err != nil {
		return nil, false
	}
	content, err = io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	return content, err == nil && len(content) <= limit
}

// Reply returns an answer that the cluster did not make.
func Reply(req Request, code int, contentType string, data []byte) *http.Response {
	resp := &http.Response{
		Status: fmt.Sprint(code, " ", http.StatusText(code)), StatusCode: code,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {contentType}}, Request: req.Request,
	}
	kube.ReplaceBody(resp, data)
	return resp
}

// JSON returns a success that holds value.
func JSON[T any](req Request, value T) (*http.Response, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return Reply(req, http.StatusOK, JSONType, data), nil
}

// Failure returns an answer that holds err's cause and remedy, in the form that req's client prints.
func Failure(req Request, code int, err error) *http.Response {
	report := diagnose.Explain(err)
	report.Cause += report.Shown
	message := strings.TrimSpace(redact.Scrub(report.String()))
	if code == http.StatusServiceUnavailable && req.IsSchema() && req.URL.Query().Has("timeout") {
		// client-go's discovery client reads no Status, and quotes only the text of a 500.
		return Reply(req, http.StatusInternalServerError, "text/plain; charset=utf-8", []byte(message))
	}
	reason := map[int]metav1.StatusReason{
		http.StatusUnauthorized:       metav1.StatusReasonUnauthorized,
		http.StatusForbidden:          metav1.StatusReasonForbidden,
		http.StatusNotFound:           metav1.StatusReasonNotFound,
		http.StatusServiceUnavailable: metav1.StatusReasonServiceUnavailable,
	}[code]
	return Reply(req, code, JSONType, kube.StatusJSON(code, reason, message))
}

// StatusError returns an answer that is no success as an error, and leaves it to be read. It
// quotes only a Status, since a gateway's error page may repeat our headers.
func StatusError(resp *http.Response) error {
	return kube.NewStatusError("the server", resp.StatusCode, statusOf(resp))
}

// FetchRaw makes a request and returns the answer's body. Any answer but 200 is an error.
func FetchRaw(next Handler, req Request) ([]byte, error) {
	resp, err := next.Do(req)
	if err != nil {
		return nil, err
	}
	return content(resp)
}

func content(resp *http.Response) ([]byte, error) {
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, StatusError(resp)
	}
	data, whole, err := kube.Buffer(&resp.Body, resp.ContentLength, kube.MaxReply)
	if err == nil && !whole {
		return nil, fmt.Errorf("the answer is larger than %d MiB", kube.MaxReply>>20)
	}
	return data, err
}

// Fetch is FetchRaw for a JSON document, which it decodes.
func Fetch[T any](next Handler, req Request) (value T, err error) {
	return parse[T](FetchRaw(next, req))
}

func parse[T any](data []byte, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, errors.Join(errNotKubernetes, err)
	}
	return value, nil
}

// A List holds objects of any kind.
type List struct {
	metav1.TypeMeta
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

// NewList returns a list of objects of one kind.
func NewList(apiVersion, kind string, items ...json.RawMessage) List {
	return List{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}, Items: append([]json.RawMessage{}, items...)}
}

// Amend returns the cluster's answer with a change.
func Amend[T any](req Request, resp *http.Response, change func(*T)) (*http.Response, error) {
	value, err := parse[T](content(resp))
	if err != nil {
		return nil, err
	}
	change(&value)
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return Reply(req, http.StatusOK, resp.Header.Get("Content-Type"), data), nil
}

// IsNotFound reports whether err is the cluster's 404, as against one that a mint has failed with.
func IsNotFound(err error) bool {
	return kube.Code(err) == http.StatusNotFound && !kube.MintFailed(err)
}

// NamesObject reports whether a 404 is about an object, as against a path that the server does not have.
func NamesObject(resp *http.Response) bool {
	details := statusOf(resp).Details
	return details != nil && details.Name != ""
}

// Serves asks the cluster's discovery for a resource.
func Serves(next Handler, req Request, resource schema.GroupVersionResource) (bool, error) {
	list, err := Fetch[metav1.APIResourceList](next, req.Get(Target{GroupVersionResource: resource}.DiscoveryPath()))
	if IsNotFound(err) {
		return false, nil
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }), err
}
