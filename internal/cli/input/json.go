package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonParser builds from JSON the same positioned tree as the YAML parser does.
type jsonParser struct {
	text    string
	decoder *json.Decoder
	// line and column are those of offset, which only moves forward.
	offset, line, column int
}

// parseJSON reads one value or several in a row.
func (f *file) parseJSON(text string) ([]*yaml.Node, error) {
	p := jsonParser{text: text, decoder: json.NewDecoder(strings.NewReader(text)), line: 1, column: 1}
	p.decoder.UseNumber()
	var documents []*yaml.Node
	for strings.TrimLeft(text[p.decoder.InputOffset():], " \t\n") != "" {
		node, err := p.node(0)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it ends too early")
		}
		if err != nil {
			return nil, f.problem(p.line, p.column, fmt.Sprintf("this is not valid JSON: %v; check the commas, quotes and brackets here", err))
		}
		documents = append(documents, node)
	}
	return documents, nil
}

func (p *jsonParser) node(depth int) (*yaml.Node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line, Column: p.column}
	switch token := token.(type) {
	case json.Delim:
		if depth > MaxDepth {
			return nil, errTooDeep
		}
		if node.Kind = yaml.SequenceNode; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for p.decoder.More() {
			child, err := p.node(depth + 1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = p.token()
	case string:
		node.Tag, node.Style, node.Value = "!!str", yaml.DoubleQuotedStyle, token
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}

// token moves the position to the start of the next token, and reads it.
func (p *jsonParser) token() (json.Token, error) {
	if rest := strings.TrimLeft(p.text[p.decoder.InputOffset():], " \t\n,:"); rest != "" {
		start := len(p.text) - len(rest)
		for _, r := range p.text[p.offset:start] {
			if p.column++; r == '\n' {
				p.line, p.column = p.line+1, 1
			}
		}
		p.offset = start
	}
	return p.decoder.Token()
}
