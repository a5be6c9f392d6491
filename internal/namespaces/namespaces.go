// Package namespaces holds the sets of namespaces to which an operator grants something.
package namespaces

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const wildcard = "*"

// Set lists namespaces, or holds "*" for all. The zero value allows none. A *Set is a flag value.
type Set []string

// All returns the Set that allows every namespace.
func All() Set { return Set{wildcard} }

// Has says whether the set allows a namespace.
func (s Set) Has(namespace string) bool {
	return slices.Contains(s, wildcard) || slices.Contains(s, namespace)
}

// Validate refuses anything but names of namespaces and "*".
func (s Set) Validate() error {
	for _, name := range s {
		if name != wildcard && len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q is not the name of a namespace; list exact names, or * for all", name)
		}
	}
	return nil
}

// Set replaces the set with a comma-separated list.
func (s *Set) Set(list string) error {
	*s = strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	return s.Validate()
}

// String gives the form that Set reads.
func (s Set) String() string { return strings.Join(s, ",") }

// Type names the value in a flag's help.
func (Set) Type() string { return "namespaces" }
