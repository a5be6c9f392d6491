// Package crd embeds the generated CustomResourceDefinition, for programs that install it or validate against it.
package crd

import _ "embed" // for the directive below

// YAML is the RolloutGate CustomResourceDefinition.
//
//go:embed rolloutgate.dev_rolloutgates.yaml
var YAML string
