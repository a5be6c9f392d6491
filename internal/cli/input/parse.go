package input

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// file is the text of one input, with its line endings made uniform.
type file struct {
	name  string
	lines []string
	// bareTags holds the lines that may have a lone !, of which the parser leaves no trace.
	bareTags map[int][]rune
}

// Files that were joined keep their byte order marks.
var uniformLines = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

func (r *reader) parse(name, text string) error {
	text = uniformLines.Replace(text)
	f := &file{name: name, lines: strings.Split(text, "\n"), bareTags: map[int][]rune{}}
	if err := f.checkEncoding(); err != nil {
		return err
	}
	for i, line := range f.lines {
		if strings.Contains(line, "! ") {
			f.bareTags[i+1] = []rune(line)
		}
	}
	documents, err := f.documents(text)
	if err != nil {
		return err
	}
	if len(documents) == 0 {
		return Problem{Position: Position{File: name}, Message: "it is empty; if a command wrote it, check that the command succeeded", Warning: true}
	}
	for _, document := range documents {
		c := converter{file: f, firstLine: document.Line, aliasBytes: &r.aliasBytes}
		value, err := c.value(document, 0)
		if err == nil && value != nil {
			err = r.add(&Object{file: f, node: document}, value)
		}
		if r.note(name, err); r.aliasBytes > MaxAliasBytes || len(r.problems) > maxProblems {
			break
		}
	}
	return nil
}

// maxProblems ends the reading of a file that is plainly something else.
const maxProblems = 100

func (f *file) checkEncoding() error {
	for i, line := range f.lines {
		if !utf8.ValidString(line) {
			return f.problem(i+1, 0, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
		}
		if at := strings.IndexFunc(line, func(r rune) bool { return r < ' ' && r != '\t' }); at >= 0 {
			message := fmt.Sprintf("the control character %U is not allowed in YAML or JSON; remove it", line[at])
			return f.problem(i+1, utf8.RuneCountInString(line[:at])+1, message)
		}
	}
	return nil
}

var startsAsJSON = regexp.MustCompile(`^\s*\{\s*"`)

// documents parses JSON as JSON, since not all of it is YAML, and anything else as YAML.
func (f *file) documents(text string) ([]*yaml.Node, error) {
	var jsonErr error
	if startsAsJSON.MatchString(text) {
		var documents []*yaml.Node
		if documents, jsonErr = f.parseJSON(text); jsonErr == nil {
			return documents, nil
		}
	}
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil && jsonErr != nil && !slices.ContainsFunc(f.lines, isSeparator):
			return nil, jsonErr
		case err != nil:
			return nil, f.yamlProblem(err)
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			documents = append(documents, root)
		}
	}
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

// yamlProblem places a syntax error. The parser names only where the broken construct began, or nothing.
func (f *file) yamlProblem(err error) Problem {
	line, cause := 1, err.Error()
	if match := yamlError.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		cause = match[2]
	}
	line = f.firstLineFailingWith(err, min(max(line, 1), len(f.lines)))
	text := f.lines[line-1]
	indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]

	fix := "check the indentation, quotes and brackets here"
	switch {
	case strings.Contains(indent, "\t"):
		fix = "indent with spaces, not tabs"
	case strings.HasPrefix(text, "```"):
		fix = "remove the Markdown fence"
	case strings.HasPrefix(cause, "unknown anchor"):
		// The name is the rest of an unquoted value, which may be a secret.
		cause, fix = "an alias names no anchor", "quote a value that starts with *"
	case strings.HasPrefix(cause, "mapping values are not allowed"):
		fix = `check the indentation, and quote a value that holds ": "`
	case strings.Contains(cause, "cannot start any token") || strings.Contains(text, ": !"):
		fix = "quote a value that starts with a special character"
	}
	return f.problem(line, len(indent)+1, fmt.Sprintf("this is not valid YAML: %s; %s", cause, fix))
}

// firstLineFailingWith bisects for the shortest beginning of the file, of at least from lines, that gives the same error.
func (f *file) firstLineFailingWith(whole error, from int) int {
	const maxLines = 5000
	if len(f.lines) > maxLines {
		return from
	}
	low, high := from, len(f.lines)
	for low < high {
		middle := (low + high) / 2
		decoder := yaml.NewDecoder(strings.NewReader(strings.Join(f.lines[:middle], "\n") + "\n"))
		var err error
		for err == nil {
			err = decoder.Decode(new(yaml.Node))
		}
		if err.Error() == whole.Error() {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

func isSeparator(line string) bool { return strings.HasPrefix(line, "---") }

// problem quotes the line only if the document around it is a gate and nothing else.
func (f *file) problem(line, column int, message string) Problem {
	p := Problem{Position: Position{File: f.name, Line: line, Column: column}, Message: message}
	if line < 1 || line > len(f.lines) {
		return p
	}
	first, end := line-1, line
	for first > 0 && !isSeparator(f.lines[first]) {
		first--
	}
	for end < len(f.lines) && !isSeparator(f.lines[end]) {
		end++
	}
	if holdsOnlyGates(strings.Join(f.lines[first:end], "\n")) {
		p.Source = f.lines[line-1]
	}
	return p
}

var (
	kindField = regexp.MustCompile(`\bkind["']?\s*:\s*["']?(\w+)`)
	// gateKinds are the values that a field named kind has in a gate, or in a list of gates.
	gateKinds = []string{
		v1alpha1.Kind, v1alpha1.Kind + "List", "List", string(v1alpha1.WindowAllow), string(v1alpha1.WindowDeny),
		string(v1alpha1.ClusterResourcePlacement), string(v1alpha1.ResourcePlacement),
	}
)

// holdsOnlyGates works on text that may not parse, and says no when in doubt.
func holdsOnlyGates(text string) bool {
	const maxText = 1 << 20
	if len(text) > maxText {
		return false
	}
	gates, others := 0, 0
	for _, match := range kindField.FindAllStringSubmatch(text, -1) {
		if match[1] == v1alpha1.Kind {
			gates++
		} else if !slices.Contains(gateKinds, match[1]) {
			others++
		}
	}
	// A gate may name a workload's kind, but only an object of its own brings metadata.
	return gates > 0 && (others == 0 || strings.Count(text, "metadata") <= gates)
}
