package endpoint

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const jsonType = "application/json"

// A wholeBody has been read to its end, so that links can look at it and still pass it on.
type wholeBody struct {
	*bytes.Reader
	data []byte
}

func (wholeBody) Close() error { return nil }

func setBody(resp *http.Response, data []byte) {
	resp.Body, resp.ContentLength, resp.TransferEncoding = wholeBody{bytes.NewReader(data), data}, int64(len(data)), nil
	resp.Header.Set("Content-Length", strconv.Itoa(len(data)))
}

// decompressed returns a reader of data, which is resp's body or its start.
func decompressed(header http.Header, data []byte) (io.Reader, error) {
	if header.Get("Content-Encoding") == "gzip" {
		return gzip.NewReader(bytes.NewReader(data))
	}
	return bytes.NewReader(data), nil
}

// peek returns resp's body if that is whole and no longer than limit, and leaves it to be read.
func peek(resp *http.Response, limit int) (data []byte, ok bool) {
	body, ok := resp.Body.(wholeBody)
	if !ok {
		return nil, false
	}
	if resp.Header.Get("Content-Encoding") == "" {
		return body.data, len(body.data) <= limit
	}
	reader, err := decompressed(resp.Header, body.data)
	if err != nil {
		return nil, false
	}
	data, err = io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	return data, err == nil && len(data) <= limit
}

// Reply returns an answer that the cluster did not make.
func Reply(req *http.Request, code int, contentType string, data []byte) *http.Response {
	resp := &http.Response{
		Status: fmt.Sprint(code, " ", http.StatusText(code)), StatusCode: code,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {contentType}}, Request: req,
	}
	setBody(resp, data)
	return resp
}

// JSON returns a success that holds value.
func JSON[T any](req *http.Request, value T) (*http.Response, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return Reply(req, http.StatusOK, jsonType, data), nil
}

// Failure returns an answer that holds err's cause and remedy, in the form that req's client prints.
func Failure(req *http.Request, code int, err error) *http.Response {
	report := diagnose.Explain(err)
	report.Cause += report.Shown
	message := strings.TrimSpace(redact.Scrub(report.String()))
	if code == http.StatusServiceUnavailable && IsSchema(req) && req.URL.Query().Has("timeout") {
		// client-go's discovery client reads no Status, and quotes only the text of a 500.
		return Reply(req, http.StatusInternalServerError, "text/plain; charset=utf-8", []byte(message))
	}
	reason := map[int]metav1.StatusReason{
		http.StatusUnauthorized:       metav1.StatusReasonUnauthorized,
		http.StatusForbidden:          metav1.StatusReasonForbidden,
		http.StatusNotFound:           metav1.StatusReasonNotFound,
		http.StatusServiceUnavailable: metav1.StatusReasonServiceUnavailable,
	}[code]
	return Reply(req, code, jsonType, kube.StatusJSON(code, reason, message))
}

// Refusal closes an answer that is no success, and returns it as an error. It quotes only a Status,
// since a gateway's error page may repeat our headers.
func Refusal(resp *http.Response) error {
	defer resp.Body.Close()
	page, _ := io.ReadAll(io.LimitReader(resp.Body, maxPage)) // without it, the code says enough
	copied := &http.Response{StatusCode: resp.StatusCode, Header: resp.Header.Clone()}
	setBody(copied, page)
	return statusError(copied)
}

func statusError(resp *http.Response) error {
	return kube.NewStatusError("the server", resp.StatusCode, statusOf(resp))
}

// Fetch makes a request and decodes its JSON. Any answer but 200 is an error.
func Fetch[T any](next http.RoundTripper, req *http.Request) (value T, err error) {
	resp, err := next.RoundTrip(req) //nolint:bodyclose // Decode does
	if err != nil {
		return value, err
	}
	return Decode[T](resp)
}

// Decode is Fetch for an answer that is at hand. It closes it.
func Decode[T any](resp *http.Response) (value T, err error) {
	if resp.StatusCode != http.StatusOK {
		return value, Refusal(resp)
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&value)
	if err != nil {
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

// FetchRaw is Fetch for a document that need not be parsed.
func FetchRaw(next http.RoundTripper, req *http.Request) ([]byte, error) {
	resp, err := next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, Refusal(resp)
	}
	defer resp.Body.Close()
	if body, whole := resp.Body.(wholeBody); whole {
		return body.data, nil
	}
	return io.ReadAll(resp.Body)
}

// Amend returns the cluster's answer with a change.
func Amend[T any](req *http.Request, resp *http.Response, change func(*T)) (*http.Response, error) {
	value, err := Decode[T](resp)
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
