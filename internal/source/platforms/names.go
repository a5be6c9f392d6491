package platforms

import (
	"reflect"
	"strings"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// Names lists the platforms by their fields in spec.source.
func Names() []string {
	var names []string
	for field := range reflect.TypeFor[v1alpha1.Source]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}
