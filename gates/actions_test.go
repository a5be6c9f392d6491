package gates_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

func TestARollbackIsReportedForAsLongAsItsAttemptLasts(t *testing.T) {
	r := start(t, "{timeout: 1h}", cluster("a"))
	rollback := &v1alpha1.Rollback{UpdateRun: "undo", Revision: "6", Phase: v1alpha1.RollbackProgressing}
	r.Status.Rollback = rollback
	r.Expect(r.edit("{timeout: 1h, actions: {onFailure: Stop}}").Status.Rollback).To(Equal(rollback))
	r.Expect(r.edit("{timeout: 1h, retry: again}").Status.Rollback).To(BeNil())
}
