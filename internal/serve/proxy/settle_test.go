package proxy

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

// A lossyCluster is a mock API server behind a gateway that loses writes.
type lossyCluster struct {
	kubetest.Server
	t  *testing.T
	mu sync.Mutex
	// faults says what becomes of each write in turn. deliver hands it to the server, and may be called at any later time.
	faults []func(deliver func()) http.HandlerFunc
}

func (c *lossyCluster) serve(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if storesNothing(Request{Request: r}) || len(c.faults) == 0 {
		c.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	fault := c.faults[0]
	c.faults = c.faults[1:]
	fault(func() { c.ServeHTTP(httptest.NewRecorder(), Request{Request: r}.WithBody(body).Request) })(w, r)
}

// as makes requests as another writer. Each is a line and a body.
func (c *lossyCluster) as(manager string, requests ...string) {
	for pair := range slices.Chunk(requests, 2) {
		req := newRequest(c.t, pair[0], pair[1])
		req.Header.Set("User-Agent", manager)
		req.Header.Set(kubetest.RequestHeader, "other")
		c.ServeHTTP(httptest.NewRecorder(), req.Request)
	}
}

// summary is how often the client's requests have taken effect, and then the object.
func (c *lossyCluster) summary() string {
	effects := len(slices.DeleteFunc(c.Effects(), func(e kubetest.Effect) bool { return e.Request == "other" }))
	o := c.Get(one)
	if o == nil {
		return fmt.Sprint(effects, " absent")
	}
	return strings.ReplaceAll(fmt.Sprint(effects, " ", o.Data, o.Items, o.Metadata.Finalizers), "map", "")
}

func with(members string) string { return `{"metadata": {"name": "one"}, ` + members + `}` }

const (
	create, put, patch, remove = "POST " + configMaps, "PUT " + one, "PATCH " + one, "DELETE " + one

	setB      = `{"data": {"k": "b"}}`
	updateB   = `{"metadata": {"name": "one", "resourceVersion": "1"}, "data": {"k": "b"}, "list": ["a"]}`
	appendB   = `[{"op": "add", "path": "/list/-", "value": "b"}]`
	finalized = `{"metadata": {"name": "one", "finalizers": ["f"]}}`
)

func TestALostWriteCountsAsDoneOnlyIfTheObjectShowsIt(t *testing.T) {
	const unknown = "error: the outcome of"
	a := with(`"data": {"k": "a"}, "list": ["a"]`)
	made, status := []string{create, a}, []string{patch + "/status", `{"status": {"ready": "yes"}}`}
	terminating := []string{create, finalized, remove, ""}
	for name, c := range map[string]struct {
		request, body string
		before, after []string // another writer's requests. The second come between the lost write and the read.
		manager       string   // of that writer, if it is not "other"
		stored        bool
		want, left    string
	}{
		"a create that was stored":       {create, a, nil, status, "", true, "201", "1 [k:a] [a] []"},
		"a create that got a default":    {create, with(`"data": {"image": "i"}`), nil, nil, "", true, "201", "1 [image:i replicas:1]"},
		"a create that was not stored":   {create, a, nil, nil, "", false, "201", "1 [k:a] [a] []"},
		"its twin was there before":      {create, a, made, nil, "tester", true, "409", "0 [k:a]"},
		"another's came meanwhile":       {create, a, nil, made, "", false, unknown, "0 [k:a]"},
		"a namesake's has more":          {create, a, nil, []string{create, with(`"data": {"k": "a", "l": "b"}`)}, "tester", false, unknown, "0"},
		"a namesake's has no zero":       {create, with(`"data": {"k": ""}`), nil, made, "tester", false, unknown, "0 [k:a]"},
		"an empty create, and another's": {create, anObject, nil, []string{create, anObject}, "", false, unknown, "0 []"},

		"a JSON patch that was stored":   {patch, appendB, made, status, "", true, "200", "1 [k:a] [a b]"},
		"a JSON patch that was not":      {patch, appendB, made, status, "", false, "200", "1 [k:a] [a b]"},
		"a patch and an unrelated write": {patch, appendB, made, []string{patch, setB}, "", true, "200", "1 [k:b] [a b]"},
		"a removal that was stored":      {patch, `[{"op": "remove", "path": "/list/0"}]`, made, nil, "", true, "200", "1 [k:a] []"},
		"a patch and a later append":     {patch, appendB, made, []string{patch, appendB}, "", true, unknown, "1 [k:a] [a b b]"},
		"a merge that was not stored":    {patch, setB, made, status, "", false, "200", "1 [k:b]"},
		"a merge and a later change":     {patch, setB, made, []string{patch, `{"data": {"k": "c"}}`}, "", true, unknown, "1 [k:c]"},
		"a merge that was changed back":  {patch, setB, made, []string{patch, `{"data": {"k": "a"}}`}, "third", true, unknown, "1 [k:a]"},
		"finalizers, and a successor": {
			patch, `{"metadata": {"finalizers": null}}`, terminating, []string{create, finalized}, "", true, unknown, "1 [] [] [f]"},

		"an update that was stored":      {put, updateB, made, status, "", true, "200", "1 [k:b]"},
		"an update that was not":         {put, updateB, made, nil, "", false, "200", "1 [k:b]"},
		"an update of only a zero":       {put, strings.Replace(updateB, `"b"`, `"a", "z": ""`, 1), made, status, "", false, unknown, "0 [k:a]"},
		"a plain update and a later one": {put, with(`"data": {"k": "b"}`), made, []string{put, a}, "third", true, unknown, "1 [k:a]"},

		"a delete that was carried out": {remove, "", made, nil, "", true, "200", "1 absent"},
		"a delete that was not":         {remove, "", made, nil, "", false, "200", "1 absent"},
		"a delete, and a successor":     {remove, "", made, made, "", true, "200", "1 [k:a]"},
		"a delete of nothing":           {remove, "", nil, nil, "", true, "404", "0 absent"},
		"a forced delete that was not":  {remove + "?gracePeriodSeconds=0", "", terminating, nil, "", false, "200", "1 absent"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &lossyCluster{t: t}
				s.as(strings.Replace(c.manager, "third", "", 1)+"/1", c.before...)
				s.faults = append(s.faults, func(deliver func()) http.HandlerFunc {
					if c.stored {
						deliver()
					}
					s.as(c.manager+"/1", c.after...)
					return answer(502, "Bad Gateway")
				})
				expect(t, outcomeOf(proxyTo(t, Config{Wait: wait}, s.serve), newRequest(t, c.request, c.body)), c.want)
				expect(t, s.summary(), c.left)
			})
		})
	}
}

func TestALateCopyTouchesNothingThatCameAfterIt(t *testing.T) {
	for _, write := range [][2]string{{remove, ""}, {patch, setB}, {patch, appendB}, {put, anObject}} {
		synctest.Test(t, func(t *testing.T) {
			s, late := &lossyCluster{t: t}, func() {}
			s.as("other", create, with(`"list": ["a"]`))
			s.faults = append(s.faults, func(deliver func()) http.HandlerFunc {
				late = deliver
				return answer(504, "")
			})
			expect(t, outcomeOf(proxyTo(t, Config{Wait: wait}, s.serve), newRequest(t, write[0], write[1])), "200")
			s.as("other", remove, "", create, with(`"list": ["new"]`))
			late()
			expect(t, s.summary(), "1 [] [new]")
		})
	}
}

func TestOurPreconditionNeverFailsAWrite(t *testing.T) {
	s, reads := &lossyCluster{t: t}, 0
	s.as("other", create, anObject)
	busy := proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) {
		s.serve(w, r)
		reads++
		s.as("other", patch+"/status", fmt.Sprintf(`{"status": {"n": "%d"}}`, reads))
	})
	expect(t, outcomeOf(busy, newRequest(t, patch, setB)), "200")
	expect(t, outcomeOf(busy, newRequest(t, put, updateB)), "409")
}

func TestAFailedReadCostsOnlyTheChanceToSettle(t *testing.T) {
	for name, read := range map[string]http.HandlerFunc{"404": http.NotFound, "403": fail(403, noRights), "500": fail(500, "no reads")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, start := &lossyCluster{t: t}, time.Now()
				p := proxyTo(t, Config{Wait: wait, NewRights: true}, func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet && r.URL.Path == one {
						read(w, r)
						return
					}
					s.serve(w, r)
				})
				expect(t, outcomeOf(p, newRequest(t, create, anObject)), "201")
				s.faults = append(s.faults, func(func()) http.HandlerFunc { return hangUp })
				expect(t, outcomeOf(p, newRequest(t, create, anObject)), "error: the outcome of")
				if took := time.Since(start); took > 0 {
					t.Errorf("that took %s", took)
				}
			})
		})
	}
}

func TestAnOutageThatFollowsAFailedReadIsStillOutlasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, requests := &lossyCluster{t: t}, 0
		p := proxyTo(t, Config{Wait: wait}, func(w http.ResponseWriter, r *http.Request) {
			if requests++; requests != 2 && requests < 10 {
				answer(503, "")(w, r)
				return
			}
			s.serve(w, r)
		})
		expect(t, outcomeOf(p, newRequest(t, create, anObject)), "201")
	})
}

func TestTwinCreatesAreNotBothToldOfSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lose := func(deliver func()) http.HandlerFunc {
			deliver()
			return hangUp
		}
		s := &lossyCluster{t: t}
		s.faults = append(s.faults, lose, lose)
		p, codes := proxyTo(t, Config{Wait: wait}, s.serve), make([]string, 2)
		var creates sync.WaitGroup
		for i := range codes {
			creates.Go(func() { codes[i] = outcomeOf(p, newRequest(t, create, with(`"data": {"k": "a"}`)))[:3] })
		}
		creates.Wait()
		slices.Sort(codes)
		expect(t, strings.Join(codes, " "), "201 409")
	})
}

// A copy that seemed lost may also arrive late, even between the read and the next copy.
func TestEachWriteIsDoneOnceWhateverBecomesOfItsCopies(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(seed, 0)), &lossyCluster{t: t}
			p := proxyTo(t, Config{Wait: time.Hour}, s.serve)
			for i, step := range [][3]string{
				{create, with(`"data": {"k": "a"}`), "[k:a]"}, {put, updateB, "[k:b] [a]"}, {patch, appendB, "[k:b] [a b]"},
				{patch, `{"data": {"k": "c"}}`, "[k:c] [a b]"}, {patch, `[{"op": "remove", "path": "/list"}]`, "[k:c] []"}, {remove, "", "absent"},
			} {
				late := func() {}
				s.faults = nil
				for range random.IntN(4) {
					kind := random.IntN(4)
					s.faults = append(s.faults, func(deliver func()) http.HandlerFunc {
						late()
						late = func() {}
						switch kind {
						case 0:
							deliver()
						case 1:
							late = deliver
						case 2:
							return fail(500, webhookDown)
						}
						return hangUp
					})
				}
				s.faults = append(s.faults, func(func()) http.HandlerFunc {
					late()
					return s.ServeHTTP
				})
				expect(t, outcomeOf(p, newRequest(t, step[0], step[1])), "20")
				expect(t, s.summary(), fmt.Sprint(i+1, " ", step[2]))
			}
			if t.Failed() {
				t.Fatalf("with the seed %d", seed)
			}
		})
	}
}

func TestMetadataIsSetInProtobufWithoutASchema(t *testing.T) {
	sent := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "one", Finalizers: []string{"f"}}}
	envelope := runtime.Unknown{Raw: testutil.Must(sent.Marshal())(t)}
	data := append([]byte(protobufMagic), testutil.Must(envelope.Marshal())(t)...)
	got := testutil.Must(parseObject(testutil.Must(setMetadata(data, versionField("7"), uidField("u")))(t)))(t).meta
	expect(t, fmt.Sprint(got.Name, got.Finalizers, got.ResourceVersion, got.UID), "one[f]7u")
}
