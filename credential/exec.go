package credential

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/text"
)

// The versions of the exec protocol that clients ask for.
const (
	V1      = group + "v1"
	V1beta1 = group + "v1beta1"
)

const (
	group = "client.authentication.k8s.io/"
	kind  = "ExecCredential"
)

// A Cluster says where an API server is and how to recognise it.
type Cluster struct {
	Server        string `json:"server"`
	TLSServerName string `json:"tls-server-name,omitempty"`
	Insecure      bool   `json:"insecure-skip-tls-verify,omitempty"`
	CA            []byte `json:"certificate-authority-data,omitempty"`
	ProxyURL      string `json:"proxy-url,omitempty"`
	// Config is the cluster's settings for its exec plugin.
	Config json.RawMessage `json:"config,omitempty"`
}

// A Request is what a client tells a plugin in KUBERNETES_EXEC_INFO.
type Request struct {
	APIVersion  string
	Interactive bool
	Cluster     *Cluster // nil unless the client provides it
}

type message struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
	Spec       struct {
		Cluster     *Cluster `json:"cluster,omitempty"`
		Interactive bool     `json:"interactive"`
	} `json:"spec"`
	Status *status `json:"status,omitempty"`
}

type status struct {
	Expiration  string `json:"expirationTimestamp,omitempty"`
	Token       string `json:"token,omitempty"`
	Certificate string `json:"clientCertificateData,omitempty"`
	Key         string `json:"clientKeyData,omitempty"`
}

// ParseRequest reads the value of KUBERNETES_EXEC_INFO. An empty value stands
// for a v1beta1 client that has nothing against prompts.
func ParseRequest(info string) (Request, error) {
	if info == "" {
		return Request{APIVersion: V1beta1, Interactive: true}, nil
	}
	var m message
	if json.Unmarshal([]byte(info), &m) != nil {
		return Request{}, errors.New("KUBERNETES_EXEC_INFO is not ExecCredential JSON")
	}
	if m.APIVersion != V1 && m.APIVersion != V1beta1 {
		return Request{}, fmt.Errorf("the client asks for exec version %.60q", m.APIVersion)
	}
	return Request{APIVersion: m.APIVersion, Interactive: m.Spec.Interactive, Cluster: m.Spec.Cluster}, nil
}

// Encode returns r as the value of KUBERNETES_EXEC_INFO.
func (r Request) Encode() ([]byte, error) {
	m := message{Kind: kind, APIVersion: r.APIVersion}
	m.Spec.Cluster, m.Spec.Interactive = r.Cluster, r.Interactive
	return json.Marshal(m)
}

// Reply returns c as the ExecCredential that answers r. Clients keep no margin
// of their own, so the expiry they are told is RenewAt where c has one.
func (r Request) Reply(c Credential) ([]byte, error) {
	s := status{Token: c.Token, Certificate: c.Certificate, Key: c.Key}
	if told := cmp.Or(c.RenewAt, c.Expiry); !told.IsZero() {
		s.Expiration = told.UTC().Format(time.RFC3339)
	}
	return json.Marshal(message{Kind: kind, APIVersion: r.APIVersion, Status: &s})
}

// ParseReply reads a plugin's output, in any version of the protocol. Its
// errors never quote the output.
func ParseReply(output []byte) (Credential, error) {
	var m message
	if json.Unmarshal([]byte(text.Decode(output)), &m) != nil {
		return Credential{}, errors.New("the output is not one JSON object")
	}
	if m.Kind != kind || !strings.HasPrefix(m.APIVersion, group) || m.Status == nil {
		return Credential{}, errors.New("the output is not an ExecCredential with apiVersion, kind and status")
	}
	c := Credential{Token: strings.TrimSpace(m.Status.Token), Certificate: m.Status.Certificate, Key: m.Status.Key}
	if m.Status.Expiration != "" {
		var err error
		c.Expiry, err = time.Parse(time.RFC3339, m.Status.Expiration)
		if err != nil {
			return Credential{}, errors.New("expirationTimestamp is not an RFC 3339 time")
		}
	}
	return c, c.Validate()
}
