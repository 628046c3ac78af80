package kubeconfig

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

// Where the short way gives an answer, it is client-go's.
func FuzzElision(f *testing.F) {
	long := strings.Repeat("QUJD", 60)
	cluster := "clusters:\n- name: c\n  cluster:\n    certificate-authority-data: " + long
	if _, ok := loadElided(cluster); !ok {
		f.Error("an ordinary kubeconfig is parsed whole")
	}
	for _, text := range []string{
		cluster + "\r\n", cluster + "\n      " + long, cluster + " # note\n",
		cluster + "\nusers:\n- name: u\n  user:\n    token: |\n      client-key-data: " + long + "\n",
		"users:\n- name: u\n  user: &u\n    client-key-data: " + long + "\n- name: v\n  user: *u\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := loadElided(text)
		if want, err := clientcmd.Load([]byte(text)); ok && !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v, %v", got, want, err)
		}
	})
}
