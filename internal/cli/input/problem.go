package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a file. Line and Column count from 1, the latter in characters, and are 0 if unknown.
type Position struct {
	File         string
	Line, Column int
}

// String gives file:line:column, as far as it is known.
func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Problem is something wrong, or unwise, in a file.
type Problem struct {
	Position
	// Message names the cause and the fix.
	Message string
	// Source is the text of the line. It is given only for gates, since other objects may hold secrets.
	Source  string
	Warning bool
}

func (p Problem) Error() string { return fmt.Sprintf("%s: %s", p.Position, p.Message) }

// Problems is an error that lists several.
type Problems []Problem

func (all Problems) Error() string {
	lines := make([]string, len(all))
	for i, p := range all {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// Refuses says whether any is more than a warning.
func (all Problems) Refuses() bool {
	return slices.ContainsFunc(all, func(p Problem) bool { return !p.Warning })
}

// Sort orders the problems of one file from top to bottom.
func (all Problems) Sort() {
	slices.SortStableFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
}

// Closest returns the candidate that name most likely misspells, or "".
func Closest(name string, candidates []string) string {
	best, least := "", min((len(name)+1)/3, 3)+1
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		if len(name) > len(candidate)+least {
			continue
		}
		if d := editDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(last[j], row[j-1], last[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = min(row[j], last[j-1])
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
