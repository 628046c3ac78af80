package tfstate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const secretsPath = "/api/v1/namespaces/ns/secrets"

var app = Location{Namespace: "ns", Workspace: "default", Suffix: "app"}

// stateOf returns a state that fills this many Secrets. It is not compressed, which is quicker.
func stateOf(lineage string, chunks int, fields string) Copy {
	noise := make([]byte, (chunks-1)*chunkSize*3/4)
	_, _ = rand.NewChaCha8([32]byte{lineage[0]}).Read(noise)
	var data bytes.Buffer
	w, _ := gzip.NewWriterLevel(&data, gzip.NoCompression)
	fmt.Fprintf(w, `{%s "lineage": %q, "noise": "%s"}`, fields, lineage, base64.StdEncoding.EncodeToString(noise))
	_ = w.Close()
	return Copy{Engine: Terraform, Data: data.Bytes()}
}

func stored(t *testing.T, c Copy) (*kubetest.Objects, *kube.Client) {
	api := new(kubetest.Objects)
	client := kubetest.Client(t, api)
	if err := app.Write(t.Context(), client, c); err != nil {
		t.Fatal(err)
	}
	return api, client
}

// terraformReads returns the lineage that Terraform would find, or "". It selects
// Secrets by label, orders them by the number in their names, and panics on a gap.
func terraformReads(api *kubetest.Objects) string {
	found := api.List(secretsPath, app.labels(nil).String())
	chunks := make([][]byte, len(found))
	for _, object := range found {
		var s secret
		_ = json.Unmarshal([]byte(object), &s)
		i, _ := strconv.Atoi(s.Metadata.Name[strings.LastIndex(s.Metadata.Name, "-")+1:])
		if i >= len(chunks) {
			return ""
		}
		chunks[i] = s.Data[dataKey]
	}
	r, err := gzip.NewReader(bytes.NewReader(bytes.Join(chunks, nil)))
	if err != nil {
		return ""
	}
	text, err := io.ReadAll(r)
	if err != nil && !errors.Is(err, gzip.ErrHeader) { // bytes after the end do no harm
		return ""
	}
	state, _ := Parse(text)
	return state.Lineage
}

func TestAWriteThatIsCutIsReadableOrRefused(t *testing.T) {
	for _, size := range [][2]int{{1, 4}, {4, 1}, {2, 3}, {3, 2}} {
		t.Run(fmt.Sprint(size[0], " to ", size[1]), func(t *testing.T) {
			t.Parallel()
			old, backup := stateOf("old", size[0], ""), stateOf("backup", size[1], "")
			for cut := range max(size[0], size[1]) + 1 {
				api, client := stored(t, old)
				writes := 0
				killed := kubetest.Client(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
					if req.Method != http.MethodGet {
						writes++
					}
					if writes > cut {
						http.Error(w, "killed", http.StatusTeapot)
						return
					}
					api.ServeHTTP(w, req)
				}))
				finished := app.Write(t.Context(), killed, backup) == nil
				state, err := app.Verify(t.Context(), client, Engine{Name: Terraform})
				read := terraformReads(api)
				if state.Lineage != read || (err == nil) != (read != "") {
					t.Errorf("after %d writes Terraform reads %q, but Verify gives %q and %v", cut, read, state.Lineage, err)
				}
				if finished != (cut == max(size[0], size[1])) || finished && read != "backup" || size[0] == 1 && read == "" {
					t.Errorf("after %d writes: finished is %t, and Terraform reads %q", cut, finished, read)
				}
			}
		})
	}
}

// The first release wrote the highest chunk first.
func TestAStrayChunkIsRefusedAndMended(t *testing.T) {
	backup := stateOf("old", 1, "")
	api, client := stored(t, backup)
	api.Put(secretsPath, "%s", strings.Replace(api.Get(secretsPath+"/tfstate-default-app"), "default-app", "default-app-part-3", 1))
	if _, err := app.Verify(t.Context(), client, Engine{}); !errors.Is(err, ErrUnreadable) {
		t.Errorf("got %v", err)
	}
	if err := app.Write(t.Context(), client, backup); err != nil || terraformReads(api) != "old" {
		t.Errorf("a restore did not fix it: %v", err)
	}
}

func TestVerifyKnowsWhatARunnerCannotRead(t *testing.T) {
	validated := stateOf("x", 1, `"check_results": [{"object_kind": "var"}],`)
	checked := stateOf("x", 1, `"check_results": [{"object_kind": "check"}],`)
	for _, c := range []struct {
		runner   Engine
		state    Copy
		readable bool
	}{
		{Engine{Terraform, "1.3.9"}, validated, false},
		{Engine{Terraform, "1.3.10"}, validated, true},
		{Engine{Terraform, "1.5.6"}, validated, false},
		{Engine{Terraform, "1.5.6"}, checked, true},
		{Engine{Terraform, "1.4.0"}, checked, false},
		{Engine{Terraform, "1.5.7"}, stateOf("x", 2, ""), false},
		{Engine{Terraform, "1.6.0"}, stateOf("x", 2, ""), true},
		{Engine{Tofu, "1.11.5"}, stateOf("x", 2, ""), false},
		{Engine{Terraform, "1.15.5"}, stateOf("x", 1, `"encrypted_data": "AA==",`), false},
	} {
		_, client := stored(t, c.state)
		_, err := app.Verify(t.Context(), client, c.runner)
		if c.readable && err != nil || !c.readable && !errors.Is(err, ErrUnreadable) {
			t.Errorf("%s: got %v, but readable is %t", c.runner, err, c.readable)
		}
	}
}
