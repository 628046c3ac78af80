package credential_test

import (
	"testing"

	"github.com/kubemint/kubemint/credential"
)

// Whatever is accepted from a client and a plugin can be passed on.
func FuzzExec(f *testing.F) {
	f.Add(`{"kind": "ExecCredential", "apiVersion": "` + credential.V1 + `", "spec": {"cluster": {"server": "a", "config": [1]}},
		"status": {"token": "eyJhbGciOiJub25lIn0.eyJleHAiOjFlMzB9.", "expirationTimestamp": "2030-01-01T00:00:00+05:00"}}`)
	f.Fuzz(func(t *testing.T, message string) {
		request, _ := credential.ParseRequest(message)
		if _, err := request.Encode(); err != nil {
			t.Error(err)
		}
		c, err := credential.ParseReply([]byte(message))
		if err != nil {
			return
		}
		c.Expiry = c.End()
		reply, _ := credential.Request{APIVersion: credential.V1}.Reply(c)
		if again, err := credential.ParseReply(reply); err != nil || again.Token != c.Token {
			t.Errorf("%s gives %v", reply, err)
		}
	})
}
