package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type wireFault int

const (
	noFault wireFault = iota
	conflicts
	throttling
	lostReplies
	expiredWatches
	stalledWatches
)

// wire is the network between the controllers and the API server.
type wire struct {
	mu     sync.Mutex
	random *rand.Rand
	fault  wireFault
	// over is closed when the fault changes.
	over chan struct{}
	// hits counts the requests that the fault has struck.
	hits int
}

func newWire(seed uint64) *wire {
	return &wire{random: rand.New(rand.NewPCG(seed, 1<<33)), over: make(chan struct{})}
}

func (w *wire) set(fault wireFault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.over)
	w.fault, w.over, w.hits = fault, make(chan struct{}), 0
}

func (w *wire) struck() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hits > 0
}

// strikes says which fault a request meets. Faults of writes strike two in three, and spare the lease.
func (w *wire) strikes(r *http.Request) wireFault {
	w.mu.Lock()
	defer w.mu.Unlock()
	write := r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") && !strings.Contains(r.URL.Path, "/events")
	switch w.fault {
	case conflicts, throttling, lostReplies:
		if !write || w.random.IntN(3) == 0 {
			return noFault
		}
	case expiredWatches:
		if r.URL.Query().Get("watch") == "" {
			return noFault
		}
	default:
		return noFault
	}
	w.hits++
	return w.fault
}

func (w *wire) send(next http.RoundTripper, r *http.Request) (*http.Response, error) {
	fault := w.strikes(r)
	switch fault {
	case conflicts:
		return reply(r, http.StatusConflict, status(http.StatusConflict, "Conflict")), nil
	case throttling:
		return reply(r, http.StatusTooManyRequests, status(http.StatusTooManyRequests, "TooManyRequests")), nil
	case expiredWatches:
		return reply(r, http.StatusOK, `{"type":"ERROR","object":`+status(http.StatusGone, "Expired")+"}\n"), nil
	}
	response, err := next.RoundTrip(r)
	if err == nil && fault == lostReplies {
		return nil, errors.Join(errors.New("the reply was lost"), response.Body.Close())
	}
	if err == nil && strings.Contains(r.URL.Path, "kubernetes-fleet.io") {
		response.Body = &stallable{response.Body, w, r.Context()}
	}
	return response, err
}

func status(code int, reason string) string {
	return fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":"injected"}`, code, reason)
}

func reply(r *http.Request, code int, body string) *http.Response {
	return &http.Response{
		Request: r, StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body)),
	}
}

// stallable is a reply that goes silent, without ending, while watches are stalled.
type stallable struct {
	io.ReadCloser
	wire *wire
	ctx  context.Context
}

func (s *stallable) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	s.wire.mu.Lock()
	stalled, over := s.wire.fault == stalledWatches, s.wire.over
	s.wire.mu.Unlock()
	if stalled {
		select {
		case <-over:
		case <-s.ctx.Done():
			return 0, s.ctx.Err()
		}
	}
	return n, err
}
