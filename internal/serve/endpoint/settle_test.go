package endpoint

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemint/kubemint/internal/testutil"
)

type storedObject struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Items    []string          `json:"items"`
	Status   int               `json:"status"`
}

// A oneObject server keeps the object "one" as an API server would.
type oneObject struct {
	mu      sync.Mutex
	object  *storedObject
	version int
	writes  int // that the client's requests have made
	// faults says what becomes of each write in turn. carryOut does it, and returns the server's answer.
	faults []func(carryOut func() http.HandlerFunc) http.HandlerFunc
}

func (s *oneObject) store(o storedObject, manager string) {
	s.version++
	o.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Thing"}
	o.Metadata.Name, o.Metadata.ResourceVersion = "one", strconv.Itoa(s.version)
	if s.object == nil {
		o.Metadata.UID, o.Metadata.ManagedFields = types.UID(o.Metadata.ResourceVersion), []metav1.ManagedFieldsEntry{{Manager: manager}}
	} else {
		o.Metadata.UID = s.object.Metadata.UID
	}
	s.object = &o
}

func (s *oneObject) current() http.HandlerFunc {
	if s.object == nil {
		return absent("one")
	}
	data, _ := json.Marshal(s.object)
	return answer(http.StatusOK, string(data))
}

func (s *oneObject) write(method string, body []byte) http.HandlerFunc {
	if (method == http.MethodPost) != (s.object == nil) {
		return map[bool]http.HandlerFunc{true: fail(409, "already exists"), false: absent("one")}[s.object != nil]
	}
	if method == http.MethodPatch {
		patch, _ := jsonpatch.DecodePatch(body)
		before, _ := json.Marshal(s.object)
		body, _ = patch.Apply(before)
	}
	var next storedObject
	_ = json.Unmarshal(body, &next)
	if version := next.Metadata.ResourceVersion; version != "" && version != s.object.Metadata.ResourceVersion {
		return fail(409, "modified")
	}
	s.writes++
	if method == http.MethodDelete {
		s.object = nil
		return fail(200, "deleted")
	}
	s.store(next, "tester")
	return s.current()
}

func (s *oneObject) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	carryOut := func() http.HandlerFunc { return s.write(r.Method, body) }
	switch {
	case r.Method == http.MethodGet:
		s.current()(w, r)
	case len(s.faults) == 0:
		carryOut()(w, r)
	default:
		fault := s.faults[0]
		s.faults = s.faults[1:]
		fault(carryOut)(w, r)
	}
}

func (s *oneObject) summary() string {
	if s.object == nil {
		return fmt.Sprint(s.writes, " absent")
	}
	return fmt.Sprint(s.writes, " ", s.object.Items)
}

const (
	createA   = `{"metadata": {"name": "one"}, "items": ["a"]}`
	updateB   = `{"metadata": {"name": "one", "resourceVersion": "1"}, "items": ["b"]}`
	setStatus = `[{"op": "add", "path": "/status", "value": 2}]`
	appendB   = `[{"op": "add", "path": "/items/-", "value": "b"}]`
)

func TestALostWriteIsSettledByLooking(t *testing.T) {
	const create, unknown = "POST " + configMaps, "error: the outcome of"
	put := func(manager string, items ...string) func(*oneObject) {
		return func(s *oneObject) { s.store(storedObject{Items: items}, manager) }
	}
	status := func(s *oneObject) {
		managers := slices.Concat(s.object.Metadata.ManagedFields, []metav1.ManagedFieldsEntry{{Manager: "controller", Subresource: "status"}})
		s.store(storedObject{Metadata: metav1.ObjectMeta{ManagedFields: managers}, Items: s.object.Items, Status: 1}, "")
	}
	for name, c := range map[string]struct {
		request, body string
		before, after func(*oneObject) // the second comes between the lost write and the look
		stored        bool
		want, left    string
	}{
		"a create that was stored":      {create, createA, nil, status, true, "201", "1 [a]"},
		"a create that was not":         {create, createA, nil, nil, false, "200", "1 [a]"},
		"its twin was there before":     {create, createA, put("tester", "a"), nil, true, "409", "0 [a]"},
		"another's came meanwhile":      {create, createA, nil, put("other", "a"), false, "409", "0 [a]"},
		"a namesake's came meanwhile":   {create, createA, nil, put("tester", "z"), false, unknown, "0 [z]"},
		"a patch that was stored":       {"PATCH " + one, appendB, put("", "a"), status, true, "200", "1 [a b]"},
		"a patch that was not":          {"PATCH " + one, appendB, put("", "a"), status, false, "200", "1 [a b]"},
		"a removal that was stored":     {"PATCH " + one, `[{"op": "remove", "path": "/items/0"}]`, put("", "a"), nil, true, "200", "1 []"},
		"a patch and another's change":  {"PATCH " + one, appendB, put("", "a"), put("", "a", "b", "c"), true, unknown, "1 [a b c]"},
		"a patch of a plain status":     {"PATCH " + one, setStatus, put("", "a"), nil, true, "200", "1 [a]"},
		"an update that was stored":     {"PUT " + one, updateB, put("", "a"), status, true, "200", "1 [b]"},
		"an update that was not":        {"PUT " + one, updateB, put("", "a"), nil, false, "200", "1 [b]"},
		"an update and another's":       {"PUT " + one, updateB, put("", "a"), put("", "b", "c"), false, unknown, "0 [b c]"},
		"a delete that was carried out": {"DELETE " + one, "", put("", "a"), nil, true, "200", "1 absent"},
		"a delete that was not":         {"DELETE " + one, "", put("", "a"), nil, false, "200", "1 absent"},
		"a delete, and a successor":     {"DELETE " + one, "", put("", "a"), put("", "new"), true, "200", "1 [new]"},
		"a delete of nothing":           {"DELETE " + one, "", nil, nil, true, "404", "0 absent"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &oneObject{}
				if c.before != nil {
					c.before(s)
				}
				s.faults = append(s.faults, func(carryOut func() http.HandlerFunc) http.HandlerFunc {
					if c.stored {
						carryOut()
					}
					if c.after != nil {
						c.after(s)
					}
					return fail(500, "etcdserver: request timed out")
				})
				expect(t, outcomeOf(chainTo(t, Config{Wait: wait}, s.serve), newRequest(t, c.request, c.body)), c.want)
				expect(t, s.summary(), c.left)
			})
		})
	}
}

func TestTwinCreatesAreNotBothToldOfSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lose := func(carryOut func() http.HandlerFunc) http.HandlerFunc {
			carryOut()
			return hangUp
		}
		s := &oneObject{}
		s.faults = append(s.faults, lose, lose)
		chain, codes := chainTo(t, Config{Wait: wait}, s.serve), make([]string, 2)
		var creates sync.WaitGroup
		for i := range codes {
			creates.Go(func() { codes[i] = outcomeOf(chain, newRequest(t, "POST "+configMaps, createA))[:3] })
		}
		creates.Wait()
		slices.Sort(codes)
		expect(t, strings.Join(codes, " "), "201 409")
	})
}

// A copy that seemed lost may also arrive late, even between the look and the next copy.
func TestEachWriteIsDoneOnceWhateverBecomesOfItsCopies(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(seed, 0)), &oneObject{}
			chain := chainTo(t, Config{Wait: time.Hour}, s.serve)
			for i, step := range [][3]string{
				{"POST " + configMaps, createA, "[a]"}, {"PUT " + one, updateB, "[b]"},
				{"PATCH " + one, appendB, "[b b]"}, {"DELETE " + one, "", "absent"},
			} {
				late := func() http.HandlerFunc { return nil }
				s.faults = nil
				for range random.IntN(4) {
					kind := random.IntN(4)
					s.faults = append(s.faults, func(carryOut func() http.HandlerFunc) http.HandlerFunc {
						late()
						late = func() http.HandlerFunc { return nil }
						switch kind {
						case 0:
							carryOut()
						case 1:
							late = carryOut
						case 2:
							return fail(500, webhookDown)
						}
						return hangUp
					})
				}
				s.faults = append(s.faults, func(carryOut func() http.HandlerFunc) http.HandlerFunc {
					late()
					return carryOut()
				})
				expect(t, outcomeOf(chain, newRequest(t, step[0], step[1])), "20")
				expect(t, s.summary(), fmt.Sprint(i+1, " ", step[2]))
			}
			if t.Failed() {
				t.Fatalf("with the seed %d", seed)
			}
		})
	}
}

func TestASecretsStringDataCountsAsItsData(t *testing.T) {
	inProtobuf := func(field protowire.Number, value string) []byte {
		entry := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), "key")
		entry = protowire.AppendString(protowire.AppendTag(entry, 2, protowire.BytesType), value)
		envelope := runtime.Unknown{
			TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			Raw:      protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), entry),
		}
		return append([]byte(protobufMagic), testutil.Must(envelope.Marshal())(t)...)
	}
	content := func(data []byte) fields { return testutil.Must(parseObject(data))(t).content(false) }
	for _, forms := range [][3][]byte{
		{inProtobuf(4, "ours"), inProtobuf(2, "ours"), inProtobuf(2, "theirs")},
		{[]byte(`{"kind":"Secret","stringData":{"k":"a"}}`), []byte(`{"kind":"Secret","data":{"k":"YQ=="}}`), []byte(`{"data":{"k":"Yg=="}}`)},
	} {
		if sent := content(forms[0]); !content(forms[1]).has(sent) || content(forms[2]).has(sent) {
			t.Errorf("%q is not told from %q by %v", forms[1], forms[2], sent)
		}
	}
}
