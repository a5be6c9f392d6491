package cel

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/rolloutgate/rolloutgate/api/fleet"
)

// adapter wraps inputs as CEL values, in constant time and only as they are read.
type adapter struct{}

func (a adapter) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	// The commonest come first: matching a concrete type is faster than matching an interface.
	case *object:
		return v
	case types.Bool:
		return v
	case ref.Val:
		return v
	case string:
		return types.String(v)
	case fleet.Resource:
		return &object{resourceType, &v}
	case fleet.Failure:
		return &object{failureType, &v}
	case map[string]string:
		return orderedMap{types.NewStringStringMap(a, v)}
	case map[string]any:
		return orderedMap{types.NewStringInterfaceMap(a, v)}
	case map[string]float64:
		return orderedMap{types.NewDynamicMap(a, v)}
	case []any:
		return listOf(v)
	}
	return ordered(types.DefaultTypeAdapter.NativeToValue(value))
}

var emptyList ref.Val = types.NewRefValList(adapter{}, nil)

func listOf[T any](items []T) ref.Val {
	if len(items) == 0 {
		return emptyList
	}
	return types.NewDynamicList(adapter{}, items)
}

// orderedMap is a map that iterates in the order of its keys.
type orderedMap struct{ traits.Mapper }

// ordered returns v, as an orderedMap if it is a map.
func ordered(v ref.Val) ref.Val {
	switch m := v.(type) {
	case orderedMap:
		return v
	case traits.Mapper:
		return orderedMap{m}
	}
	return v
}

// unordered spares the sort where the order does not matter.
func unordered(m traits.Mapper) traits.Mapper {
	if o, ok := m.(orderedMap); ok {
		return o.Mapper
	}
	return m
}

func (m orderedMap) Iterator() traits.Iterator {
	keys := make([]ref.Val, 0, length(m))
	for it := m.Mapper.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, compareKeys)
	return types.NewRefValList(adapter{}, keys).Iterator()
}

// IsZeroValue serves optional.ofNonZeroValue.
func (m orderedMap) IsZeroValue() bool { return length(m) == 0 }

// String keeps the text of errors that quote a map the same from run to run.
func (m orderedMap) String() string { return render(m) }

// compareKeys orders the values that isKey accepts: by type, then by value.
func compareKeys(a, b ref.Val) int {
	if a.Type() != b.Type() {
		return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
	}
	if c, ok := a.(traits.Comparer); ok {
		order, _ := c.Compare(b).(types.Int)
		return int(order)
	}
	return 0
}

// isKey reports whether the CEL specification allows v as a map key. The
// interpreter takes others too, but they have no order.
func isKey(v ref.Val) bool {
	switch v.(type) {
	case types.String, types.Int, types.Uint, types.Bool:
		return true
	}
	return false
}

// length returns the bytes in a string or the entries in a list or map, and 0 for anything else.
func length(v ref.Val) int64 {
	switch v := v.(type) {
	case types.String:
		return int64(len(v))
	case types.Bytes:
		return int64(len(v))
	case traits.Sizer:
		n, _ := v.Size().(types.Int)
		return int64(n)
	}
	return 0
}
