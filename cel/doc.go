// Package cel compiles and evaluates the expressions of a RolloutGate.
//
// The language is the CEL of Kubernetes, over the values of package fleet.
// Expressions are checked in the Kubernetes environment, but run under this
// package's own meter: the stock cost tracker is quadratic in the length of a
// loop, and charges for a call only after it has returned.
//
// Results, errors and costs depend on nothing but the expressions, the input
// and the order of the calls. No clock is read, and maps iterate in key order.
package cel
