package input

import (
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var errTooDeep = fmt.Errorf("it nests deeper than the limit of %d levels", MaxDepth)

// converter turns one document into the values that kubectl would send for it, and refuses duplicate keys.
type converter struct {
	file       *file
	firstLine  int
	aliasBytes *int
	// alias is the outermost one being expanded.
	alias *yaml.Node
}

// kubectl reads YAML 1.1, in which these are booleans unless quoted.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func (c *converter) refuse(node *yaml.Node, format string, args ...any) error {
	return c.file.problem(node.Line, node.Column, fmt.Sprintf(format, args...))
}

func (c *converter) value(node *yaml.Node, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, c.refuse(node, "%v; an alias must not lie inside its own anchor", errTooDeep)
	}
	if c.alias != nil {
		const bytesPerValue = 16
		if *c.aliasBytes += bytesPerValue + len(node.Value); *c.aliasBytes > MaxAliasBytes {
			return nil, c.refuse(c.alias, "aliases expand to more than the limit of %d MiB; use fewer of them", MaxAliasBytes>>20)
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		if node.Alias.Line < c.firstLine {
			return nil, c.refuse(node, "this alias names an anchor in another document; repeat the value instead")
		}
		if c.alias == nil {
			c.alias = node
			defer func() { c.alias = nil }()
		}
		return c.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, child := range node.Content {
			var err error
			if items[i], err = c.value(child, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return c.scalar(node)
}

func (c *converter) scalar(node *yaml.Node) (any, error) {
	tag := node.ShortTag()
	line := c.file.bareTags[node.Line]
	if !strings.HasPrefix(tag, "!!") || node.Column < len(line) && string(line[node.Column-1:node.Column+1]) == "! " {
		// kubectl would drop the tag in silence, and so turn the check `! cluster.ready` into its opposite.
		return nil, c.refuse(node, "YAML reads a leading ! as a tag and drops it; quote the value")
	}
	if value, ok := oldBooleans[node.Value]; ok && (node.Style == 0 || tag == "!!bool") {
		return value, nil
	}
	if tag == "!!str" || tag == "!!timestamp" {
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, c.refuse(node, "the value does not fit its YAML tag; remove the tag")
	}
	if number, ok := value.(float64); ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
		return nil, c.refuse(node, "JSON has no such number; quote the value")
	}
	return value, nil
}

func (c *converter) mapping(node *yaml.Node, depth int) (any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	lines := make(map[string]int, len(node.Content)/2)
	for i := 0; i+1 < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key, err := c.key(keyNode, depth)
		if err != nil {
			return nil, err
		}
		value, err := c.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if keyNode.Tag == "!!merge" {
			if !merge(fields, value) {
				return nil, c.refuse(keyNode, "<< takes a mapping or a list of mappings")
			}
			continue
		}
		if first, repeated := lines[key]; repeated {
			return nil, c.refuse(keyNode, "the key %.80q is already set on line %d; remove one, or put --- between two objects", key, first)
		}
		fields[key], lines[key] = value, keyNode.Line
	}
	return fields, nil
}

func (c *converter) key(node *yaml.Node, depth int) (string, error) {
	key, err := c.value(node, depth+1)
	if err != nil {
		return "", err
	}
	switch key := key.(type) {
	case string:
		return key, nil
	case float64:
		return strconv.FormatFloat(key, 'g', -1, 32), nil
	case bool, int, int64:
		return fmt.Sprint(key), nil
	}
	return "", c.refuse(node, "a key must be a string; if this is a {{ template }}, render it first")
}

// merge applies a << key. Of a list of mappings, the earlier wins.
func merge(into map[string]any, value any) bool {
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	for i := len(sources) - 1; i >= 0; i-- {
		fields, ok := sources[i].(map[string]any)
		if !ok {
			return false
		}
		maps.Copy(into, fields)
	}
	return true
}
