package cel

import (
	"cmp"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

// Most of a rule is names, fields and comparisons. The nodes here give those
// the interpreter's results without its general attribute and overload machinery.

// lookup reads a name.
type lookup struct {
	id   int64
	name string
}

func (l *lookup) ID() int64 { return l.id }

func (l *lookup) Eval(a interpreter.Activation) ref.Val { return l.Exec(interpreter.AsFrame(a)) }

func (l *lookup) Exec(f *frame) ref.Val {
	v, found := f.ResolveName(l.name)
	if !found {
		return types.NewErr("no such attribute: %s", l.name)
	}
	return adapter{}.NativeToValue(v)
}

// selection reads a field of an object whose type the checker knows.
type selection struct {
	id      int64
	operand node
	field   *types.FieldType
}

func (s *selection) ID() int64 { return s.id }

func (s *selection) Eval(a interpreter.Activation) ref.Val { return s.Exec(interpreter.AsFrame(a)) }

func (s *selection) Exec(f *frame) ref.Val {
	operand := s.operand.Exec(f)
	o, ok := operand.(*object)
	if !ok {
		return types.ValOrErr(operand, "%w", errNotAnObject)
	}
	v, err := s.field.GetFrom(o.target)
	if err != nil {
		return types.WrapErr(err)
	}
	return adapter{}.NativeToValue(v)
}

// outcomes holds each comparison's result for less, equal and greater operands.
var outcomes = map[string]*[3]types.Bool{
	operators.Equals:        {false, true, false},
	operators.NotEquals:     {true, false, true},
	operators.Less:          {true, false, false},
	operators.LessEquals:    {true, true, false},
	operators.Greater:       {false, false, true},
	operators.GreaterEquals: {false, true, true},
}

// comparison answers for two ints or two short strings, and leaves the rest to the library.
type comparison struct {
	*meteredCall
	outcomes *[3]types.Bool
}

func (c *comparison) Eval(a interpreter.Activation) ref.Val { return c.Exec(interpreter.AsFrame(a)) }

func (c *comparison) Exec(f *frame) ref.Val {
	left, right := c.args[0].Exec(f), c.args[1].Exec(f)
	switch l := left.(type) {
	case types.Int:
		if r, ok := right.(types.Int); ok {
			return c.outcomes[1+cmp.Compare(l, r)]
		}
	case types.String:
		if r, ok := right.(types.String); ok && len(l) <= shortString {
			return c.outcomes[1+cmp.Compare(l, r)]
		}
	case *types.Err:
		return left
	}
	if types.IsError(right) {
		return right
	}
	return c.apply(f, &operands{left, right})
}
