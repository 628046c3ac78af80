package helm

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// recordPrefix starts the name of each record.
const recordPrefix = "sh.helm.release.v1."

// A record is the Secret or ConfigMap in which helm stores one revision of a release.
type record struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Type     string            `json:"type,omitempty"` // only a Secret has one
	Data     struct {
		Release string `json:"release"`
	} `json:"data"`
}

func (r record) status() string { return r.Metadata.Labels["status"] }

// isPending reports whether an install, an upgrade or a rollback has begun and not ended. helm starts no other while one has.
func isPending(status string) bool { return strings.HasPrefix(status, "pending-") }

func (r record) revision() int {
	revision, _ := strconv.Atoi(r.Metadata.Name[strings.LastIndex(r.Metadata.Name, ".v")+len(".v"):])
	return revision
}

// recordsIn returns those of a list, oldest first.
func recordsIn(list []byte) []record {
	var parsed struct{ Items []record }
	_ = json.Unmarshal(list, &parsed) // helm reports a list that does not parse
	records := slices.DeleteFunc(parsed.Items, func(r record) bool { return !strings.HasPrefix(r.Metadata.Name, recordPrefix) })
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.revision(), b.revision()) })
	return records
}

// release returns the JSON inside r. helm compresses it and encodes it in base64, and a Secret's data is in base64 once more.
func (r record) release() ([]byte, error) {
	var encoded io.Reader = strings.NewReader(r.Data.Release)
	if r.Type != "" {
		encoded = base64.NewDecoder(base64.StdEncoding, encoded)
	}
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, encoded))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, kube.MaxReply))
}

func (r *record) setRelease(release []byte) {
	var compressed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression) // as helm does, so that it still fits
	_, _ = writer.Write(release)                                        // a buffer takes every write
	_ = writer.Close()
	r.Data.Release = base64.StdEncoding.EncodeToString(compressed.Bytes())
	if r.Type != "" {
		r.Data.Release = base64.StdEncoding.EncodeToString([]byte(r.Data.Release))
	}
}

// setFailed changes the status in both places where helm keeps it, and leaves all else of the release as it is.
func (r *record) setFailed(description string) error {
	var release, info map[string]json.RawMessage
	data, err := r.release()
	if err != nil || json.Unmarshal(data, &release) != nil || json.Unmarshal(release["info"], &info) != nil || info == nil {
		return fmt.Errorf("%s is in a form that kubemint does not know", r.Metadata.Name)
	}
	info["status"] = json.RawMessage(`"failed"`)
	info["description"], _ = json.Marshal(description) // a string always encodes
	release["info"], _ = json.Marshal(info)            // and so does what was JSON already
	data, _ = json.Marshal(release)
	r.setRelease(data)
	r.Metadata.Labels["status"] = "failed"
	delete(r.Metadata.Annotations, heartbeatAnnotation)
	return nil
}

// A recordClient reads and updates one record on behalf of helm, and with the two rights that helm needs for that anyway.
type recordClient struct {
	next proxy.Handler
	get  proxy.Request
}

func (c recordClient) read() (record, error) { return proxy.Fetch[record](c.next, c.get) }

// update fails if the record has changed since r was read.
func (c recordClient) update(r record) error {
	body, _ := json.Marshal(r) // plain values always encode
	put := c.get.WithBody(body)
	put.Method = http.MethodPut
	put.Header.Set("Content-Type", proxy.JSONType)
	_, err := proxy.FetchRaw(c.next, put)
	return err
}

func (c recordClient) markFailed(r record, description string) error {
	if err := r.setFailed(description); err != nil {
		return err
	}
	return c.update(r)
}
