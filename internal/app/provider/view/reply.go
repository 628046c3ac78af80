package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// maxObject is above the API server's own limit on a request.
const maxObject = 4 << 20

// A reply is a whole response that has not been sent on yet.
type reply struct {
	code   int
	header http.Header
	body   bytes.Buffer
}

func newReply() *reply { return &reply{code: http.StatusOK, header: http.Header{}} }

func (r *reply) Header() http.Header            { return r.header }
func (r *reply) WriteHeader(code int)           { r.code = code }
func (r *reply) Write(data []byte) (int, error) { return r.body.Write(data) }

func (r *reply) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.code)
	_, _ = w.Write(r.body.Bytes())
}

// cause describes a failure. It quotes only a Status, since a gateway's error page may repeat our headers.
func (r *reply) cause() string {
	var status metav1.Status
	if json.Unmarshal(r.body.Bytes(), &status) != nil || status.Message == "" {
		return fmt.Sprintf("%d %s, and no Kubernetes object", r.code, http.StatusText(r.code))
	}
	return fmt.Sprintf("%d %s: %.600s", r.code, http.StatusText(r.code), strings.TrimPrefix(status.Message, "kubemint: "))
}

// get returns next's reply to a GET on behalf of r's client, asked for as plain JSON.
// That also selects the form of discovery that has one request a group.
func get(r *http.Request, next http.Handler, uri string) (got *reply) {
	got = newReply()
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, uri, http.NoBody)
	if err != nil {
		endpoint.WriteStatus(got, http.StatusBadRequest, err)
		return got
	}
	maps.Copy(request.Header, r.Header)
	request.Header.Del("Accept-Encoding")
	request.Header.Set("Accept", "application/json")
	defer func() {
		// A reverse proxy panics when the server's body is cut short.
		reason := recover()
		if reason == nil {
			return
		}
		if reason != http.ErrAbortHandler { //nolint:errorlint // net/http compares it in this way too
			panic(reason)
		}
		got = newReply()
		endpoint.WriteStatus(got, http.StatusBadGateway, errors.New("the cluster's answer was cut short"))
	}()
	next.ServeHTTP(got, request)
	return got
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

// echo answers a dry run with the object that it sent.
func echo(w http.ResponseWriter, r *http.Request) {
	object, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxObject))
	if err != nil || !json.Valid(object) {
		endpoint.WriteStatus(w, http.StatusServiceUnavailable, errors.New("until the cluster serves this kind, a dry run must be one JSON object"))
		return
	}
	writeJSON(w, json.RawMessage(object))
}

// An objectList is a list of any kind.
type objectList struct {
	metav1.TypeMeta
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

func emptyList(apiVersion, kind string) objectList {
	return objectList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}, Items: []json.RawMessage{}}
}
