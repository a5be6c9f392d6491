// Package terminal prints text that users and clusters wrote, without letting it drive the terminal.
package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// Style is the look of a span of text.
type Style string

// The styles, as ANSI parameters.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Span is text in one style.
type Span struct {
	Text  string
	Style Style
}

// Text makes a Span in this style.
func (s Style) Text(text string) Span { return Span{Text: text, Style: s} }

// Textf makes a Span in this style from a format.
func (s Style) Textf(format string, args ...any) Span { return s.Text(fmt.Sprintf(format, args...)) }

// Printer writes lines in which all text is made Safe. It is not safe for concurrent use.
type Printer struct {
	out    io.Writer
	colour bool
	err    error
}

// NewPrinter uses colour only if out is a terminal, NO_COLOR is empty and TERM is not dumb.
func NewPrinter(out io.Writer) *Printer {
	return &Printer{out: out, colour: wantsColour(IsTerminal(out), os.Getenv)}
}

// IsTerminal says whether a stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func wantsColour(terminal bool, getenv func(string) string) bool {
	return terminal && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
}

// Err gives the first error in writing. Nothing is written after it.
func (p *Printer) Err() error { return p.err }

// Linef prints one plain line.
func (p *Printer) Linef(format string, args ...any) { p.Line(Plain.Textf(format, args...)) }

// Line prints spans as one line.
func (p *Printer) Line(spans ...Span) {
	var line strings.Builder
	for _, span := range spans {
		if text := Safe(span.Text); p.colour && span.Style != Plain && text != "" {
			line.WriteString("\x1b[" + string(span.Style) + "m" + text + "\x1b[0m")
		} else {
			line.WriteString(text)
		}
	}
	p.write(strings.TrimRight(line.String(), " ") + "\n")
}

// Table prints rows in aligned columns, each after the indent.
func (p *Printer) Table(indent string, rows [][]Span) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(cell.Text))
		}
	}
	for _, row := range rows {
		line := []Span{Plain.Text(indent)}
		for i, cell := range row {
			line = append(line, cell, Plain.Text(strings.Repeat(" ", widths[i]-Width(cell.Text)+2)))
		}
		p.Line(line...)
	}
}

// JSON prints a value, on one line if indent is "". It escapes all that Safe does, which keeps the value the same.
func (p *Printer) JSON(value any, indent string) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil && p.err == nil {
		p.err = err
	}
	var text strings.Builder
	text.Grow(encoded.Len())
	for _, r := range encoded.String() {
		if r == '\n' || !unsafe(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	p.write(text.String())
}

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

// Safe spells out, as Go escapes, every character that could move the cursor, start an escape sequence,
// reorder text or be invisible. The result is one line of valid UTF-8.
func Safe(text string) string {
	text = strings.ToValidUTF8(text, "\ufffd")
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if unsafe(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func unsafe(r rune) bool { return !unicode.IsPrint(r) }

// Width gives the number of columns that text takes once it is Safe.
func Width(text string) int {
	columns := 0
	for _, r := range Safe(text) {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
