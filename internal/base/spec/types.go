package spec

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kubemint/kubemint/internal/base/text"
)

// A Type says which values a key takes, and brings them to one spelling. Its
// errors never quote the value: a secret may have been put under the wrong key.
type Type struct {
	Name      string // for help and the reference
	Terraform string // the type of the modules' variable
	canonical func(string) (string, error)
}

// The types of keys.
var (
	Text     = Type{"string", "string", line}
	Path     = Type{"path", "string", line}
	Document = Type{"text", "string", document}
	// JSONOrPath is a Document that holds a JSON object, or else the path of a file.
	JSONOrPath = Type{"JSON or path", "string", jsonOrPath}
	Blob       = Type{"data", "string", func(v string) (string, error) { return v, nil }}
	URL        = Type{"URL", "string", serviceURL}
	Words      = Type{"words", "string", words}
	PEM        = Type{"PEM", "string", pemText}
	Bool       = Type{"bool", "bool", boolean}
	Duration   = Type{"duration", "string", duration}
	Port       = Type{"port", "number", port}
	List       = Type{"list", "list(string)", list}
	Object     = Type{"object", "map(string)", object}
	Anything   = Type{"any", "any", func(string) (string, error) { return "", nil }}

	variable = Type{"name", "string", variableName}
)

func line(v string) (string, error) {
	if strings.ContainsFunc(v, unicode.IsControl) {
		return "", errors.New("must be one line of text")
	}
	return v, nil
}

// document also takes base64, the form in which clouds hand such text out.
func document(v string) (string, error) {
	if decoded, err := base64.StdEncoding.DecodeString(v); err == nil {
		v = text.Decode(decoded)
	}
	return strings.ReplaceAll(strings.TrimSpace(v), "\r\n", "\n") + "\n", nil
}

func jsonOrPath(v string) (string, error) {
	// Some paths, such as /run/key, are valid base64 too.
	if text, _ := document(v); strings.HasPrefix(text, "{") {
		return text, nil
	}
	return line(v)
}

func pemText(v string) (string, error) {
	v, _ = document(v)
	v = text.PEM(v)
	if block, _ := pem.Decode([]byte(v)); block == nil {
		return "", errors.New("must be PEM text, or that text in base64; it is not a path")
	}
	return v, nil
}

// serviceURL takes the address of a service that secrets are sent to.
func serviceURL(v string) (string, error) {
	if !strings.Contains(v, "://") {
		v = "https://" + v
	}
	u, err := url.Parse(v)
	switch {
	case err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return "", errors.New("must be a URL such as https://example.com, with no user or query")
	case !PrivateURL(u):
		return "", errors.New("must be an https URL, unless it is on loopback")
	}
	return v, nil
}

// words takes a JSON list, or words between spaces or commas.
func words(v string) (string, error) {
	var items []string
	if json.Unmarshal([]byte(v), &items) == nil {
		v = strings.Join(items, " ")
	}
	return line(strings.Join(strings.Fields(strings.ReplaceAll(v, ",", " ")), " "))
}

func boolean(v string) (string, error) {
	b, err := strconv.ParseBool(v)
	if err != nil {
		return "", errors.New("must be true or false")
	}
	return strconv.FormatBool(b), nil
}

func duration(v string) (string, error) {
	if strings.Trim(v, "0123456789.") == "" {
		v += "s"
	}
	d, err := time.ParseDuration(v)
	if err != nil || d < 0 {
		return "", errors.New("must be a duration such as 90s, 10m or 1h30m; a bare number is seconds")
	}
	return d.String(), nil
}

func port(v string) (string, error) {
	n, err := strconv.ParseUint(v, 10, 16)
	if err != nil || n == 0 {
		return "", errors.New("must be a number from 1 to 65535")
	}
	return strconv.FormatUint(n, 10), nil
}

func variableName(v string) (string, error) {
	return v, CheckVariable(v)
}

// A scalar is a JSON string, number or boolean, as text.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '[' || data[0] == '{' || data[0] == 'n' {
		return errors.New("not a scalar")
	}
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = scalar(data)
	}
	if strings.ContainsRune(string(*s), 0) {
		return errors.New("holds NUL")
	}
	return nil
}

func list(v string) (string, error) {
	var items []scalar
	if json.Unmarshal([]byte(v), &items) != nil {
		return "", errors.New(`must be a JSON list of strings, such as ["a", "b"]`)
	}
	if len(items) == 0 {
		return "", nil
	}
	return JSON(items), nil
}

func object(v string) (string, error) {
	var entries map[string]scalar
	if json.Unmarshal([]byte(v), &entries) != nil {
		return "", errors.New(`must be a JSON object of strings, such as {"NAME": "value"}`)
	}
	for name := range entries {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return "", errors.New("holds a name that is empty or contains =")
		}
	}
	if len(entries) == 0 {
		return "", nil
	}
	return JSON(entries), nil
}

// JSON encodes a list or map of strings, which cannot fail.
func JSON[T []string | []scalar | map[string]string | map[string]scalar | Spec](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}
