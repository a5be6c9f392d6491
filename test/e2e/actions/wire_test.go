package actions_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"
)

// wire sits between the controller and the API server. It logs requests, and lets a test fail them or hold watches back.
type wire struct {
	mu       sync.Mutex
	requests []string
	before   func(line string) error
	// thawed, unless it is nil, is closed when the watches that match frozen may go on.
	thawed chan struct{}
	frozen *regexp.Regexp
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *wire) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		line := r.Method + " " + r.URL.RequestURI()
		w.mu.Lock()
		w.requests = append(w.requests, line)
		before := w.before
		w.mu.Unlock()
		if before != nil {
			if err := before(line); err != nil {
				return nil, err
			}
		}
		response, err := next.RoundTrip(r)
		if err == nil && r.URL.Query().Get("watch") == "true" {
			response.Body = &watchBody{response.Body, w, r}
		}
		return response, err
	})
}

// intercept calls before ahead of each request that matches. An error from it fails the request.
func (w *wire) intercept(pattern string, before func() error) {
	matches := regexp.MustCompile(pattern).MatchString
	w.mu.Lock()
	defer w.mu.Unlock()
	w.before = func(line string) error {
		if matches(line) {
			return before()
		}
		return nil
	}
}

// freeze makes the watches whose paths match lag, without breaking them.
func (w *wire) freeze(pattern string) (thaw func()) {
	thawed := make(chan struct{})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.thawed, w.frozen = thawed, regexp.MustCompile(pattern)
	return func() { close(thawed) }
}

func (w *wire) matching(pattern string) []string {
	matches := regexp.MustCompile(pattern).MatchString
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.requests), func(line string) bool { return !matches(line) })
}

type watchBody struct {
	io.ReadCloser
	wire    *wire
	request *http.Request
}

func (b *watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.wire.mu.Lock()
	thawed, frozen := b.wire.thawed, b.wire.frozen
	b.wire.mu.Unlock()
	if thawed != nil && frozen.MatchString(b.request.URL.Path) {
		select {
		case <-thawed:
		case <-b.request.Context().Done():
		}
	}
	return n, err
}
