//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

var errNotInjected = errors.New("the run ended before its faults")

func breakConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func page(code int, after time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(after)
		http.Error(w, "<html>", code)
	}
}

func statusAnswer(code int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "message": %q}`, code, message)
	}
}

// delivery returns a function that hands a copy of r to the cluster, at any later time.
func delivery(r *http.Request, forward http.Handler) func() {
	body, _, _ := kube.BufferBody(r)
	copied := r.Clone(context.Background())
	kube.SetBody(copied, body)
	return func() {
		defer func() { _ = recover() }() // the gateway's way to say that the API server is down
		forward.ServeHTTP(httptest.NewRecorder(), copied)
	}
}

// transientFaults disturb one request in twenty, and restart the API server once. What becomes of a
// request depends on the seed, its path and how often that has been asked for, and so not on their order.
type transientFaults struct {
	cluster   cluster
	seed      uint64
	restartAt int // which write
	restart   sync.WaitGroup

	mu                     sync.Mutex
	asked                  map[string]uint64
	step, writes, injected int
	downUntil              time.Time
}

func newTransientFaults(c cluster, seed uint64) *transientFaults {
	const writesOfTwoSteps = 24
	restartAt := 1 + rand.New(rand.NewPCG(seed, 0)).IntN(writesOfTwoSteps)
	return &transientFaults{cluster: c, seed: seed, asked: map[string]uint64{}, restartAt: restartAt}
}

func (f *transientFaults) String() string { return "transient faults" }

func (f *transientFaults) begin(step int) { f.step = step }

func (f *transientFaults) end() (string, error) {
	f.restart.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.step == 3 && (f.injected < 5 || f.writes < f.restartAt) {
		return "", errNotInjected
	}
	return "", nil
}

// draw returns a number below 200. Those below 10 are faults.
func (f *transientFaults) draw(r *http.Request) int {
	const outage, inOutage = 8, 9
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Now().Before(f.downUntil) {
		return inOutage
	}
	key := r.Method + strings.ReplaceAll(r.URL.Path, f.cluster.namespace, "")
	f.asked[key]++
	hash := fnv.New64()
	fmt.Fprint(hash, key, f.asked[key])
	fault := rand.New(rand.NewPCG(f.seed, hash.Sum64())).IntN(200)
	if fault < 10 {
		f.injected++
	}
	if fault == outage {
		f.downUntil = time.Now().Add(3 * time.Second)
	}
	if r.Method != http.MethodGet {
		f.writes++
		if f.writes == f.restartAt {
			f.restart.Go(f.restartAPI)
		}
	}
	return fault
}

func (f *transientFaults) handle(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	switch f.draw(r) {
	case 0:
		breakConnection(w, r)
	case 1:
		delivery(r, forward)()
		breakConnection(w, r)
	case 2:
		delivery(r, forward)()
		statusAnswer(500, "etcdserver: request timed out")(w, r)
	case 3:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	case 4:
		page(504, 3*time.Second)(w, r)
	case 5:
		time.AfterFunc(time.Second, delivery(r, forward))
		page(504, 0)(w, r)
	case 6:
		statusAnswer(404, "cluster not found")(w, r)
	case 7:
		page(530, 0)(w, r)
	case 8, 9:
		page(503, 0)(w, r)
	default:
		forward.ServeHTTP(w, r)
	}
}

func (f *transientFaults) restartAPI() {
	f.cluster.KillAPI()
	if err := f.cluster.StartAPI(context.Background()); err != nil {
		f.cluster.t.Error(err)
	}
}

// A hostileFault strikes once, in one step. It is either an outage that outlasts `wait`, which starts
// at some request for the stack's objects, or the loss of a write's answer while another writer changes that object.
type hostileFault struct {
	cluster   cluster
	inStep    int
	position  int
	answer    string
	lasts     time.Duration // 0 for the other writer
	delivered bool

	mu         sync.Mutex
	step, seen int
	struck     bool
	until      time.Time
	theirs     string
}

var hostileAnswers = map[string]http.HandlerFunc{
	"a reset": breakConnection, "a slow 504": page(504, 4*time.Second), "a 530": page(530, 0),
	"a 403": page(403, 0), "a 404 Status": statusAnswer(404, "cluster not found"),
}

func newHostileFault(c cluster, seed uint64) *hostileFault {
	random := rand.New(rand.NewPCG(seed, 1))
	const fewestRequests, writesOfConfigMaps = 20, 3
	f := &hostileFault{
		cluster: c, inStep: 1 + random.IntN(3), position: random.IntN(fewestRequests), delivered: random.IntN(2) == 0,
		answer: []string{"a reset", "a slow 504", "a 530", "a 403", "a 404 Status"}[random.IntN(len(hostileAnswers))],
		lasts:  []time.Duration{0, 5 * time.Second, time.Hour}[random.IntN(3)],
	}
	if f.lasts == 0 {
		// Only a create is surely wrong to succeed if the other writer came first. The others must not undo what came after them.
		f.position, f.answer, f.delivered = f.position%writesOfConfigMaps, "a 530", f.inStep > 1
	}
	return f
}

func (f *hostileFault) String() string {
	return fmt.Sprintf("%s for %s at %d, delivered: %t", f.answer, f.lasts, f.position, f.delivered)
}

func (f *hostileFault) begin(step int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.step, f.seen, f.until = step, 0, time.Time{}
}

func (f *hostileFault) end() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.step == f.inStep && !f.struck {
		return "", errNotInjected
	}
	return f.theirs, nil
}

func (f *hostileFault) handle(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	if f.disturbs(r, forward) {
		hostileAnswers[f.answer](w, r)
		return
	}
	forward.ServeHTTP(w, r)
}

func (f *hostileFault) disturbs(r *http.Request, forward http.Handler) bool {
	body, _, _ := kube.BufferBody(r)
	name := regexp.MustCompile(`plain-\d`).FindString(r.URL.Path + string(body))
	counts := strings.Contains(r.URL.Path, "/namespaces/"+f.cluster.namespace+"/")
	if f.lasts == 0 {
		counts = name != "" && r.Method != http.MethodGet
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if counts {
		f.seen++
	}
	if f.struck || f.step != f.inStep || !counts || f.seen <= f.position {
		return time.Now().Before(f.until)
	}
	f.struck, f.until = true, time.Now().Add(f.lasts)
	if f.delivered {
		delivery(r, forward)()
	}
	switch {
	case f.lasts > 0:
		return true
	case r.Method == http.MethodPatch:
		f.cluster.do(http.MethodPatch, "/api/v1/NS/configmaps/"+name, `{"data": {"greeting": "theirs"}}`)
	default:
		f.cluster.do(http.MethodPost, "/api/v1/NS/configmaps", `{"metadata": {"name": %q}, "data": {"greeting": "theirs"}}`, name)
	}
	f.theirs = name
	return true
}
