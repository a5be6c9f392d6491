package version

import (
	"runtime/debug"
	"testing"

	. "github.com/onsi/gomega"
)

func TestChoose(t *testing.T) {
	g := NewWithT(t)
	built := func(v string) *debug.BuildInfo { return &debug.BuildInfo{Main: debug.Module{Version: v}} }
	g.Expect(choose("v1.2.3", built("v0.9.0"))).To(Equal("v1.2.3"))
	g.Expect(choose("", built("v0.9.0"))).To(Equal("v0.9.0"))
	g.Expect(choose("", built("(devel)"))).To(Equal("dev"))
	g.Expect(choose("", nil)).To(Equal("dev"))
}
