package cel

import (
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// The calls that a rewriter adds. No expression can spell them.
const (
	hookIterate  = "#iterate"  // around a loop's condition, with the cost of an iteration
	hookRange    = "#range"    // around what a loop iterates over
	hookWeigh    = "#weigh"    // around an index, which is hashed and may be quoted in an error
	hookKey      = "#key"      // around a key in a map literal
	hookOptional = "#optional" // around the x of [?x], which the interpreter's error would quote in full
	hookLookup   = "#lookup"   // for a name, given as a string
	hookSelect   = "#select"   // for a field: the object, the name of its type, and the name of the field
	hookOrder    = "#order"    // around what makes a map
)

type (
	node  = interpreter.InterpretableV2
	frame = interpreter.ExecutionFrame
)

// hooks say what becomes of the value of a hook's operand, unless that is an error.
var hooks = map[string]func(*frame, ref.Val) ref.Val{
	hookRange: func(f *frame, v ref.Val) ref.Val {
		if m, ok := v.(traits.Mapper); ok {
			meterOf(f).sorting(m)
		}
		return ordered(v)
	},
	hookWeigh: func(f *frame, v ref.Val) ref.Val {
		meterOf(f).weigh(v)
		return v
	},
	hookKey: func(f *frame, v ref.Val) ref.Val {
		if !isKey(v) {
			return types.WrapErr(keyError(v))
		}
		meterOf(f).weigh(v)
		return v
	},
	hookOptional: func(_ *frame, v ref.Val) ref.Val {
		if _, ok := v.(*types.Optional); !ok {
			return types.NewErr("what follows ? in a list or map must be an optional, not %s", v.Type().TypeName())
		}
		return v
	},
	hookOrder: func(_ *frame, v ref.Val) ref.Val { return ordered(v) },
}

// decorate replaces hooks, and calls whose price depends on their operands, as the planner builds them.
func (w *rewriter) decorate(n node) (node, error) {
	call, ok := n.(interpreter.InterpretableCall)
	if !ok || w.appends[n.ID()] {
		return n, nil
	}
	name, args := call.Function(), call.Args()
	switch {
	case name == hookIterate:
		cost := args[1].(interpreter.InterpretableConst).Value().(types.Int)
		return &iteration{node: args[0], cost: int64(cost)}, nil
	case name == hookLookup:
		return &lookup{n.ID(), text(constantValue(args[0]))}, nil
	case name == hookSelect:
		return &selection{n.ID(), args[0], objectTypes[text(constantValue(args[1]))].fields[text(constantValue(args[2]))]}, nil
	case name == hookOrder && constantValue(args[0]) != nil:
		return interpreter.NewConstValue(n.ID(), ordered(constantValue(args[0]))), nil
	case hooks[name] != nil:
		return &hooked{node: args[0], after: hooks[name]}, nil
	case prices[name].extra == nil:
		return n, nil
	case overloads.IsTypeConversionFunction(name) && constantValue(args[0]) != nil:
		v := call.Eval(interpreter.EmptyActivation())
		if err, failed := v.(*types.Err); failed {
			return nil, errorAt(w.tree, n.ID(), err.Error())
		}
		return interpreter.NewConstValue(n.ID(), v), nil
	}
	return w.meteredCall(call)
}

func constantValue(n node) ref.Val {
	if c, ok := n.(interpreter.InterpretableConst); ok {
		return c.Value()
	}
	return nil
}

// iteration is a loop's condition.
type iteration struct {
	node
	cost int64
}

func (i *iteration) Eval(a interpreter.Activation) ref.Val { return i.Exec(interpreter.AsFrame(a)) }

func (i *iteration) Exec(f *frame) ref.Val {
	meterOf(f).charge(i.cost)
	return i.node.Exec(f)
}

type hooked struct {
	node
	after func(*frame, ref.Val) ref.Val
}

func (h *hooked) Eval(a interpreter.Activation) ref.Val { return h.Exec(interpreter.AsFrame(a)) }

func (h *hooked) Exec(f *frame) ref.Val {
	v := h.node.Exec(f)
	if types.IsError(v) {
		return v
	}
	return h.after(f, v)
}

// meteredCall evaluates its operands, charges for them, and only then calls the library.
type meteredCall struct {
	id                 int64
	function, overload string
	args               []node
	price              price
	binding            *functions.Overload
	// matcher replaces binding for a function that takes a pattern. pattern is set if that is a literal.
	matcher func(*meter, *pattern, string, ref.Val) ref.Val
	pattern *pattern
}

var equalities = map[string]*functions.Overload{
	operators.Equals:    {Binary: types.Equal},
	operators.NotEquals: {Binary: func(a, b ref.Val) ref.Val { return types.Bool(types.Equal(a, b) != types.True) }},
}

func (w *rewriter) meteredCall(call interpreter.InterpretableCall) (node, error) {
	name := call.Function()
	c := &meteredCall{
		id: call.ID(), function: name, overload: call.OverloadID(), args: call.Args(),
		price: prices[name], matcher: matchers[name],
	}
	for _, b := range []*functions.Overload{equalities[name], base().bindings[c.overload], base().bindings[name]} {
		if c.binding == nil {
			c.binding = b
		}
	}
	if outcomes[name] != nil {
		return &comparison{c, outcomes[name]}, nil
	}
	if c.matcher == nil {
		return c, nil
	}
	// admitTree has bounded the cost of the literals, but not of other constants.
	if source, ok := constantValue(c.args[1]).(types.String); ok && w.literals[c.args[1].ID()] {
		var err error
		if c.pattern, err = new(meter).pattern(string(source)); err != nil {
			return nil, errorAt(w.tree, c.args[1].ID(), err.Error())
		}
	}
	return c, nil
}

func (c *meteredCall) ID() int64 { return c.id }

func (c *meteredCall) Eval(a interpreter.Activation) ref.Val { return c.Exec(interpreter.AsFrame(a)) }

func (c *meteredCall) Exec(f *frame) ref.Val {
	var a operands
	for i, arg := range c.args {
		if a[i] = arg.Exec(f); types.IsError(a[i]) {
			return a[i]
		}
	}
	return c.apply(f, &a)
}

func (c *meteredCall) apply(f *frame, a *operands) ref.Val {
	if c.price.freeWhenSmall && small(a[0]) && small(a[1]) {
		v := c.invoke(a)
		if types.IsError(v) {
			meterOf(f).charge(errorCost)
		}
		return v
	}
	m := meterOf(f)
	c.price.extra(m, *a)
	v := c.paid(m, a)
	if types.IsError(v) {
		m.charge(errorCost + length(a[0])) // Errors quote their input.
	}
	return v
}

func (c *meteredCall) paid(m *meter, a *operands) ref.Val {
	if c.price.guard != nil {
		if err := c.price.guard(*a); err != nil {
			return types.WrapErr(err)
		}
	}
	if c.matcher != nil {
		return c.match(m, a)
	}
	if v, ok := concatenate(c.function, *a); ok {
		return v
	}
	if c.function == "getQuery" {
		return ordered(c.invoke(a))
	}
	return c.invoke(a)
}

// invoke dispatches as the interpreter does.
func (c *meteredCall) invoke(a *operands) ref.Val {
	n, b := len(c.args), c.binding
	if b != nil && (b.OperandTrait == 0 || a[0].Type().HasTrait(b.OperandTrait)) {
		switch {
		case n == 1 && b.Unary != nil:
			return b.Unary(a[0])
		case n == 2 && b.Binary != nil:
			return b.Binary(a[0], a[1])
		case b.Function != nil:
			return b.Function(append([]ref.Val(nil), a[:n]...)...)
		}
	}
	if receiver, ok := a[0].(traits.Receiver); ok {
		return receiver.Receive(c.function, c.overload, append([]ref.Val(nil), a[1:n]...))
	}
	return types.NewErr("no such overload: %s", c.function)
}

func (c *meteredCall) match(m *meter, a *operands) ref.Val {
	if a[0].Type() != types.StringType || a[1].Type() != types.StringType {
		return types.NewErr("no such overload: %s", c.function)
	}
	p := c.pattern
	if p == nil {
		var err error
		if p, err = m.pattern(text(a[1])); err != nil {
			return types.WrapErr(err)
		}
	}
	return c.matcher(m, p, text(a[0]), a[2])
}
