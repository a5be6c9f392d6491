package bench_test

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// The first half of a hub's gates are measured. The others are kept in mid-rollout, where churn changes their progress.

// churn flips ten bindings a second among the second half, and has each member report every minute.
func (h *hub) churn() (stop func()) {
	half := h.placements / 2
	stopHeartbeats := h.heartbeats(size(time.Minute, time.Second))
	stopBindings := h.every(100*time.Millisecond, func(i int) object { return h.binding(half+i%half, 1, i/half%2 == 1) })
	return func() { stopHeartbeats(); stopBindings() }
}

func (h *hub) holdBackSecondHalf() {
	for p := h.placements / 2; p < h.placements; p++ {
		h.setAvailable(p, 0, false)
	}
}

// latencies measures from just before the last cluster's status is written until the watcher sees Passed.
func (h *hub) latencies(count int) []time.Duration {
	defer h.churn()()
	var samples []time.Duration
	for i := range count {
		p, began := i%(h.placements/2), time.Now()
		h.setAvailable(p, 0, false)
		h.awaitPhase(p, v1alpha1.PhaseWaiting, began)
		// An uneven pause lets the last write's aftermath pass, and keeps the samples out of step with the churn.
		time.Sleep(time.Duration(30+i*37%50) * time.Millisecond)
		ready := h.binding(p, 0, true)
		began = time.Now()
		must(h.b, h.writeStatus(h.b.Context(), ready))
		samples = append(samples, h.awaitPhase(p, v1alpha1.PhasePassed, began).Sub(began))
	}
	return samples
}

// BenchmarkLatency runs the controller and the relay by turns on the same server, under the same churn.
func BenchmarkLatency(b *testing.B) {
	h := newHub(b, size(fleet{100, 100, 100}, fleet{4, 10, 10}))
	half := h.placements / 2
	h.holdBackSecondHalf()
	for p := range half {
		mark := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:"yes"}}}`, relayedLabel))
		must(b, h.env.Client.Patch(b.Context(), h.binding(p, 0, true).decode(), mark))
	}

	var ours, bare []time.Duration
	for round := range size(4, 1) {
		controller, startUp := h.startController(half)
		ours = append(ours, h.latencies(size(150, 4))...)
		if round == 0 {
			note(fmt.Sprintf("start-up with %d gates of %d clusters", h.placements, h.clustersEach), "%s", brief(startUp))
			note("peak resident memory there", "%s", megabytes(h.peakMemory(controller)))
			h.judgeQuiet()
		}
		h.stop(controller)

		began := time.Now()
		relay := h.env.Command(os.Args[0]).WithEnv(relayVariable + "=" + h.env.Kubeconfig).Start(b)
		for p := range half {
			h.awaitPhase(p, v1alpha1.PhasePassed, began)
		}
		bare = append(bare, h.latencies(size(150, 4))...)
		h.stop(relay)
	}
	judgeWithin(b, "last status to Passed, p50, against a bare relay", percentile(ours, 50), percentile(bare, 50), 1.5)
	judgeWithin(b, "last status to Passed, p99, against a bare relay", percentile(ours, 99), percentile(bare, 99), 2.5)
}

// judgeQuiet counts requests while only heartbeats change, for long enough that every watch is renewed.
func (h *hub) judgeQuiet() {
	// Progress that was put off, and its Events, may still be on their way.
	time.Sleep(2 * time.Second)
	lists, writes, heartbeats := h.requests()
	stop := h.heartbeats(size(15*time.Second, time.Second))
	time.Sleep(size(75*time.Second, time.Second))
	stop()
	listsAfter, writesAfter, heartbeatsAfter := h.requests()
	if lists == 0 || writes == 0 || heartbeatsAfter == heartbeats {
		h.b.Fatal("the API server's metrics do not count the requests that are known to have been made")
	}
	judge(h.b, row{
		what: fmt.Sprintf("requests during %d heartbeats", heartbeatsAfter-heartbeats),
		ours: fmt.Sprintf("%d writes, %d lists", writesAfter-writes, listsAfter-lists), target: "none",
	}, writesAfter == writes && listsAfter == lists)
}

// BenchmarkRollout makes one gate's clusters ready one after another, and counts the writes of its status.
func BenchmarkRollout(b *testing.B) {
	clusters := size(1000, 20)
	h := newHub(b, fleet{1, clusters, clusters})
	controller, _ := h.startController(1)
	defer h.stop(controller)
	awaitProgress := func(ready int) {
		h.await("progress", func() bool {
			seen := h.seenSince(0, time.Time{})
			return seen[len(seen)-1].progress == fmt.Sprintf("%d/%d", ready, clusters)
		})
	}
	for n := range clusters {
		h.setAvailable(0, n, false)
	}
	awaitProgress(0)

	began := time.Now()
	for n := range clusters - 1 {
		h.setAvailable(0, n, true)
		time.Sleep(10 * time.Millisecond)
	}
	// The verdict comes right after a write of progress, when more progress would have to wait a whole second.
	awaitProgress(clusters - 1)
	progress, last := h.seenSince(0, began), time.Now()
	h.setAvailable(0, clusters-1, true)
	delay := h.awaitPhase(0, v1alpha1.PhasePassed, last).Sub(last)

	span := progress[len(progress)-1].at.Sub(progress[0].at)
	judge(b, row{
		what: fmt.Sprintf("writes of progress in a rollout to %d clusters", clusters),
		ours: fmt.Sprintf("%d in %s", len(progress), brief(span)), target: "at most 1 a second",
	}, float64(len(progress)-1) <= span.Seconds())
	judge(b, row{what: "its verdict, right after a write of progress", ours: brief(delay), target: "not put off (under 250ms)"}, delay < 250*time.Millisecond)
}

var memoryLimit = flag.String("memory-limit", "400MiB", "The controller's GOMEMLIMIT in BenchmarkTenfold, or off.")

// BenchmarkTenfold is ten times the load of BenchmarkLatency. It needs about 20 GB of memory.
func BenchmarkTenfold(b *testing.B) {
	// Left alone, the API server nearly fills a machine of 24 GB.
	b.Setenv("GOMEMLIMIT", "15GiB")
	h := newHub(b, size(fleet{1000, 100, 1000}, fleet{4, 10, 20}))
	b.Setenv("GOMEMLIMIT", *memoryLimit)
	controller, startUp := h.startController(h.placements)
	defer h.stop(controller)
	h.holdBackSecondHalf()
	samples := h.latencies(size(500, 4))
	note(fmt.Sprintf("start-up with %d gates of %d clusters", h.placements, h.clustersEach), "%s", brief(startUp))
	note("last status to Passed, p50 and p99", "%s, %s", brief(percentile(samples, 50)), brief(percentile(samples, 99)))
	peak := h.peakMemory(controller)
	judge(b, row{what: "peak resident memory, with GOMEMLIMIT=" + *memoryLimit, ours: megabytes(peak), target: "under 500 MB"}, peak < 500e6)
}
