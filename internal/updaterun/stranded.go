package updaterun

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// leftBehind lists, newest first, the runs that are still running although the gate has moved on from them.
func (w *world) leftBehind() runs {
	judged := w.runs.withUID(w.self.runUID)
	if judged == nil {
		return nil
	}
	older := slices.DeleteFunc(slices.Clone(w.runs), func(r *run) bool {
		return !r.running() || r.undoes != "" || w.self.pinnedElsewhere(r) || r.compare(judged) >= 0
	})
	slices.SortFunc(older, func(a, b *run) int { return b.compare(a) })
	return older
}

// stranded names a request that waits for this gate in such a run, to end a message with, or gives "".
// Nothing else would say why that run does not move.
func (w *world) stranded() string {
	for _, older := range w.leftBehind() {
		for _, s := range w.self.slots(older) {
			if waiting := w.requestIn(s); waiting != nil && waiting.answer() != metav1.ConditionTrue {
				return fmt.Sprintf("; %s will not be approved, since the gate has moved on to a newer run: stop or delete update run %s", s.request, older.name)
			}
		}
	}
	return ""
}

func (w *world) requestIn(s slot) *request {
	i := slices.IndexFunc(w.requests, func(q *request) bool { return q.name == s.request && q.stage == s.stage })
	if i < 0 {
		return nil
	}
	return w.requests[i]
}
