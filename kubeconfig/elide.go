package kubeconfig

import (
	"encoding/base64"
	"strconv"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Certificates are most of a large kubeconfig's bytes, and the YAML parser is slow for each byte.
// So they are taken out before it runs, and put back afterwards.

const elidedPrefix = "\x00elided "

// loadElided is clientcmd.Load. If ok is false, the text has to be parsed whole.
func loadElided(content string) (config *api.Config, ok bool) {
	short, values := elide(content)
	if len(values) == 0 {
		return nil, false
	}
	config, err := clientcmd.Load([]byte(short))
	if err != nil {
		return nil, false
	}
	var fields []*[]byte
	for _, cluster := range config.Clusters {
		fields = append(fields, &cluster.CertificateAuthorityData)
	}
	for _, user := range config.AuthInfos {
		fields = append(fields, &user.ClientCertificateData, &user.ClientKeyData)
	}
	restored := map[string]bool{}
	for _, field := range fields {
		if value, elided := values[string(*field)]; elided {
			restored[string(*field)] = true
			*field = value
		}
	}
	// A line that only looked like such a field, as inside a plugin's argument, is still missing.
	return config, len(restored) == len(values)
}

// elide returns content with a short stand-in for each long base64 value, and what each stands for.
func elide(content string) (short string, values map[string][]byte) {
	const field, long = "-data: ", 200
	var b strings.Builder
	values = map[string][]byte{}
	for line := range strings.Lines(content) {
		name, value, _ := strings.Cut(line, field)
		data, err := base64.StdEncoding.DecodeString(value)
		if err != nil || len(value) < long {
			b.WriteString(line)
			continue
		}
		standIn := elidedPrefix + strconv.Itoa(len(values))
		values[standIn] = data
		b.WriteString(name + field + base64.StdEncoding.EncodeToString([]byte(standIn)) + "\n")
	}
	return b.String(), values
}
