package input

import (
	"encoding/json"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Object is one Kubernetes object from a file.
type Object struct {
	APIVersion, Kind string
	JSON             []byte

	file *file
	node *yaml.Node
	// sharesLine means that another object is written on the same line, as in compact JSON.
	sharesLine bool
}

// add takes an object, or the items of a list. The object's type is preset where a typed list implies it.
func (r *reader) add(o *Object, value any) error {
	fields, ok := value.(map[string]any)
	if !ok {
		return o.Problem("", "this is not a Kubernetes object, which is a mapping with apiVersion and kind; put --- between objects, or use a List")
	}
	kindErr := o.readType(fields, "kind", &o.Kind)
	if items, found := fields["items"]; found && strings.HasSuffix(o.Kind, "List") {
		o.APIVersion, _ = fields["apiVersion"].(string)
		return r.addItems(o, items)
	}
	if kindErr != nil {
		return kindErr
	}
	if err := o.readType(fields, "apiVersion", &o.APIVersion); err != nil {
		return err
	}
	var err error
	if o.JSON, err = json.Marshal(fields); err != nil {
		return o.Problem("", "this cannot be written as JSON: "+err.Error())
	}
	if n := len(r.objects); n > 0 {
		if last := r.objects[n-1]; last.file == o.file && lastLine(last.node) >= o.node.Line {
			last.sharesLine, o.sharesLine = true, true
		}
	}
	r.objects = append(r.objects, o)
	return nil
}

func (o *Object) readType(fields map[string]any, name string, into *string) error {
	if text, _ := fields[name].(string); text != "" {
		*into = text
	}
	if *into != "" {
		fields[name] = *into
		return nil
	}
	var keys []string
	for key := range fields {
		keys = append(keys, key)
	}
	at, message := o.Position(name), "the object has no "+name+"; every Kubernetes object needs apiVersion and kind"
	if key := Closest(name, keys); key != "" && key != name {
		at, message = o.KeyPosition(key), "the object has no "+name+": did you mean "+strconv.Quote(name)+" for "+strconv.Quote(key)+"?"
	}
	return o.file.problem(at.Line, at.Column, message)
}

func (r *reader) addItems(list *Object, value any) error {
	items, ok := value.([]any)
	if !ok && value != nil {
		return list.Problem("items", "items must be a list of objects")
	}
	_, nodes := locate(list.node, "items")
	for i, item := range items {
		o := &Object{file: list.file, node: nodes, Kind: strings.TrimSuffix(list.Kind, "List")}
		if nodes.Kind == yaml.SequenceNode && i < len(nodes.Content) {
			o.node = nodes.Content[i]
		}
		if o.Kind != "" {
			o.APIVersion = list.APIVersion
		}
		if err := r.add(o, item); err != nil {
			return err
		}
	}
	return nil
}

func lastLine(node *yaml.Node) int {
	for len(node.Content) > 0 {
		node = node.Content[len(node.Content)-1]
	}
	return node.Line
}

// Problem places a message at a field, without quoting the file.
func (o *Object) Problem(path, message string) Problem {
	return Problem{Position: o.Position(path), Message: message}
}

// Quote makes a problem that shows its line. Use it only for objects that hold no secrets.
func (o *Object) Quote(at Position, message string) Problem {
	p := Problem{Position: at, Message: message}
	if !o.sharesLine && at.Line >= 1 && at.Line <= len(o.file.lines) {
		p.Source = o.file.lines[at.Line-1]
	}
	return p
}
