package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
)

func parse(path string) (*ast.File, error) {
	return parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
}

// constants lists the string constants of an API file whose names have a prefix, with their comments.
func constants(file, prefix string) (table, error) {
	parsed, err := parse(filepath.Join("api", "v1alpha1", file))
	if err != nil {
		return nil, err
	}
	rows := table{{prefix, "Meaning"}}
	for _, declaration := range parsed.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok || group.Tok != token.CONST {
			continue
		}
		for _, spec := range group.Specs {
			constant := spec.(*ast.ValueSpec)
			name, comment := constant.Names[0].Name, constant.Doc.Text()
			if !strings.HasPrefix(name, prefix) {
				continue
			}
			if len(group.Specs) == 1 {
				comment = group.Doc.Text()
			}
			meaning, documented := strings.CutPrefix(comment, name+" ")
			if !documented {
				return nil, fmt.Errorf("%s: give %s a comment that starts with its name", file, name)
			}
			meaning = strings.TrimPrefix(strings.TrimPrefix(meaning, "means that "), "is ")
			meaning = strings.ReplaceAll(meaning, ", or that ", ", or ")
			rows = append(rows, []string{code(stringIn(constant.Values[0])), prose(capitalise(meaning))})
		}
	}
	return rows, nil
}

// capitalise leaves alone a first word that is a field's name.
func capitalise(text string) string {
	if first, _, _ := strings.Cut(text, " "); strings.ContainsAny(first, ".-") {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// metrics lists every metric that is declared under internal, as a call of New… with prometheus.…Opts.
func metrics() (table, error) {
	rows := table{{"Metric", "Type", "Labels", "Meaning"}}
	err := filepath.WalkDir("internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		parsed, err := parse(path)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(parsed) {
			if call, ok := node.(*ast.CallExpr); ok {
				if row := metricIn(call); row != nil {
					rows = append(rows, row)
				}
			}
		}
		return nil
	})
	return rows, err
}

func metricIn(call *ast.CallExpr) []string {
	if len(call.Args) == 0 {
		return nil
	}
	options, ok := call.Args[0].(*ast.CompositeLit)
	if !ok {
		return nil
	}
	values := map[string]string{}
	for _, element := range options.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			values[fmt.Sprint(pair.Key)] = stringIn(pair.Value)
		}
	}
	kind, named := options.Type.(*ast.SelectorExpr)
	if !named || !strings.HasPrefix(values["Name"], "rolloutgate_") {
		return nil
	}
	var labels []string
	if list, ok := call.Args[len(call.Args)-1].(*ast.CompositeLit); ok && list != options {
		for _, label := range list.Elts {
			labels = append(labels, code(stringIn(label)))
		}
	}
	return []string{code(values["Name"]), strings.ToLower(strings.TrimSuffix(kind.Sel.Name, "Opts")), strings.Join(labels, ", "), prose(values["Help"])}
}

// stringIn gives the value of a string literal, and "" for any other expression.
func stringIn(expression ast.Expr) string {
	literal, ok := expression.(*ast.BasicLit)
	if !ok {
		return ""
	}
	text, _ := strconv.Unquote(literal.Value)
	return text
}
