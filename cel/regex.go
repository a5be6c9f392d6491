package cel

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// pattern is a compiled regular expression.
type pattern struct {
	*regexp.Regexp
	size int64 // at least the number of its instructions
}

// matchers implement the functions that take a pattern, so that it is compiled
// once and priced by its size. Matching takes at most size steps for each byte.
var matchers = map[string]func(m *meter, p *pattern, subject string, limit ref.Val) ref.Val{
	"matches": func(m *meter, p *pattern, subject string, _ ref.Val) ref.Val {
		m.charge(p.scan(subject))
		return types.Bool(p.MatchString(subject))
	},
	"find": func(m *meter, p *pattern, subject string, _ ref.Val) ref.Val {
		m.charge(p.scan(subject))
		return types.String(p.FindString(subject))
	},
	"findAll": findAll,
}

func (p *pattern) scan(subject string) int64 {
	// Finding a match copies the positions of all groups at each step.
	return times(p.size*int64(1+p.NumSubexp()/16), int64(len(subject))+1) / 2
}

// findAll may scan the rest of the subject for each match. The number of
// matches is not known beforehand, so it asks for twice as many until it has all.
func findAll(m *meter, p *pattern, subject string, limit ref.Val) ref.Val {
	most := int64(len(subject)) + 1
	if limit != nil {
		n, ok := limit.(types.Int)
		if !ok {
			return types.NoSuchOverloadErr()
		}
		if n >= 0 {
			most = min(most, int64(n))
		}
	}
	for n := min(4, most); ; n = min(2*n, most) {
		m.charge(listCost + times(n, 2*elementCost+p.scan(subject)))
		if found := p.FindAllString(subject, int(n)); int64(len(found)) < n || n == most {
			return types.NewStringList(adapter{}, found)
		}
	}
}

var ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z-]*i`)

// compiling charges for compiling a regular expression, and returns its size.
func (m *meter) compiling(source string) int64 {
	m.charge(200 + int64(len(source))*40)
	m.charge(int64(strings.Count(source, `\p`)+strings.Count(source, `\P`)) * 20_000)
	if ignoresCase.MatchString(source) {
		// The parser folds the case of a range one character at a time.
		each := int64(500)
		if strings.Contains(source, `\x{`) || strings.ContainsFunc(source, func(r rune) bool { return r > 0xff }) {
			each = 400_000
		}
		m.charge(times(int64(strings.Count(source, "-")), each))
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return 0 // Compiling reports it.
	}
	size, ranges := patternSize(tree)
	m.charge(times(size, 40) + ranges)
	return size + 2
}

// patternSize counts the instructions of a pattern and the ranges in its classes, with repeats written out.
func patternSize(re *syntax.Regexp) (size, ranges int64) {
	for _, sub := range re.Sub {
		s, r := patternSize(sub)
		size, ranges = size+s, ranges+r
	}
	switch re.Op {
	case syntax.OpLiteral:
		return int64(len(re.Rune)), 0
	case syntax.OpCharClass:
		return 1 + log2(int64(len(re.Rune)))/4, int64(len(re.Rune))
	case syntax.OpConcat:
		return size, ranges
	case syntax.OpRepeat:
		n := int64(max(re.Min, re.Max, 1))
		return times(size+1, n), times(ranges, n)
	}
	return size + 1 + int64(len(re.Sub)), ranges
}

// pattern charges for a regular expression and compiles it.
func (m *meter) pattern(source string) (*pattern, error) {
	if p := m.patterns[source]; p != nil {
		return p, nil
	}
	size := m.compiling(source)
	re, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	if m.patterns == nil {
		m.patterns = map[string]*pattern{}
	}
	m.patterns[source] = &pattern{re, size}
	return m.patterns[source], nil
}
