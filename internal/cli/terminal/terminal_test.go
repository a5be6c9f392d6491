package terminal

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const unruly = "a\x1b[2J\r\n\u009b\u202e\x7f\U000e0041é世"

func TestTextCannotDriveTheTerminal(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Safe(unruly + "\x9b")).To(Equal(`a\x1b[2J\r\n\u009b\u202e\x7f\U000e0041é世` + "\ufffd"))

	var out strings.Builder
	NewPrinter(&out).JSON(unruly, "")
	g.Expect(out.String()).To(Equal(`"a\u001b[2J\r\n\u009b\u202e\u007f\udb40\udc41é世"` + "\n"))
	var back string
	g.Expect(json.Unmarshal([]byte(out.String()), &back)).To(Succeed())
	g.Expect(back).To(Equal(unruly))
}

func TestColourNeedsATerminalThatWantsIt(t *testing.T) {
	g := NewWithT(t)
	env := func(pairs map[string]string) func(string) string { return func(k string) string { return pairs[k] } }
	g.Expect(wantsColour(true, env(nil))).To(BeTrue())
	g.Expect(wantsColour(false, env(nil))).To(BeFalse())
	g.Expect(wantsColour(true, env(map[string]string{"NO_COLOR": "1"}))).To(BeFalse())
	g.Expect(wantsColour(true, env(map[string]string{"TERM": "dumb"}))).To(BeFalse())

	var out strings.Builder
	(&Printer{out: &out, colour: true}).Line(Red.Text("\x1b"))
	NewPrinter(&out).Line(Red.Text("x"))
	g.Expect(out.String()).To(Equal("\x1b[31m\\x1b\x1b[0m\nx\n"))
}

func TestTableAlignsByColumnsOnScreen(t *testing.T) {
	var out strings.Builder
	NewPrinter(&out).Table(" ", [][]Span{{Plain.Text("世界"), Plain.Text("a")}, {Plain.Text("\t"), Plain.Text("b")}})
	NewWithT(t).Expect(out.String()).To(Equal(" 世界  a\n \\t    b\n"))
}
