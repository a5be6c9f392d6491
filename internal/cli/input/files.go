// Package input reads Kubernetes objects from files as kubectl does, and remembers where each field was written.
package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rolloutgate/rolloutgate/internal/recording"
)

// The limits hold for all files of one command together.
const (
	// MaxBytes bounds the text, after decompression.
	MaxBytes = 64 << 20
	// MaxEntries bounds the lines, commas, dashes and brackets, and so the memory that parsing takes.
	MaxEntries = 3_000_000
	// MaxAliasBytes bounds what YAML aliases expand to.
	MaxAliasBytes = 8 << 20
	// MaxDepth bounds nesting.
	MaxDepth = 200
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Name gives the name that messages use for a path.
func Name(path string) string {
	if path == Stdin {
		return "<stdin>"
	}
	return path
}

// Open opens a file, or standard input. The error is a Problem.
func Open(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == Stdin {
		return io.NopCloser(stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	return file, nil
}

// Read returns the objects in files, in folders at any depth, and in standard input, with lists unpacked.
// It reads on past a file that it refuses, so that all problems are told at once.
func Read(paths []string, stdin io.Reader) ([]*Object, Problems) {
	r := reader{stdin: stdin, seen: map[string]bool{}}
	for _, path := range paths {
		if info, err := os.Stat(path); path != Stdin && err == nil && info.IsDir() {
			r.readFolder(path)
		} else {
			r.readFile(path)
		}
	}
	return r.objects, r.problems
}

type reader struct {
	stdin io.Reader
	seen  map[string]bool

	bytes, entries, aliasBytes int

	objects  []*Object
	problems Problems
}

func (r *reader) readFolder(root string) {
	found := false
	// The separator makes the walk enter a root that is a symbolic link.
	start := strings.TrimSuffix(root, string(filepath.Separator)) + string(filepath.Separator)
	err := filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != start && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return unreadable(path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			found = true
			r.readFile(path)
		}
		return nil
	})
	if err == nil && !found {
		err = errors.New("the folder holds no .yaml, .yml or .json file")
	}
	r.note(root, err)
}

func (r *reader) readFile(path string) {
	id := path
	if absolute, err := filepath.Abs(path); err == nil && path != Stdin {
		id = absolute
	}
	if r.seen[id] || r.bytes > MaxBytes || r.entries > MaxEntries {
		return
	}
	r.seen[id] = true
	text, err := r.readText(path)
	if err == nil {
		err = r.parse(Name(path), text)
	}
	r.note(Name(path), err)
}

func (r *reader) readText(path string) (string, error) {
	file, err := Open(path, r.stdin)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	plain, err := recording.PlainText(file)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	size, err := io.Copy(&text, io.LimitReader(plain, int64(MaxBytes-r.bytes+1)))
	if err != nil {
		return "", unreadable(Name(path), err)
	}
	if r.bytes += int(size); r.bytes > MaxBytes {
		return "", fmt.Errorf("the input is larger than the limit of %d MiB; %s", MaxBytes>>20, narrowInput)
	}
	for _, mark := range []string{"\n", "\r", ",", "[", "{", "- ", "? "} {
		r.entries += strings.Count(text.String(), mark)
	}
	if r.entries -= strings.Count(text.String(), "\r\n"); r.entries > MaxEntries {
		return "", fmt.Errorf("the input has more than the limit of %d lines and list entries; %s", MaxEntries, narrowInput)
	}
	return text.String(), nil
}

const narrowInput = "give only the objects of the rollouts being judged"

func (r *reader) note(name string, err error) {
	if problem, ok := errors.AsType[Problem](err); ok {
		r.problems = append(r.problems, problem)
	} else if err != nil {
		r.problems = append(r.problems, Problem{Position: Position{File: name}, Message: err.Error()})
	}
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problem{Position: Position{File: path}, Message: "cannot read it: " + err.Error()}
}
