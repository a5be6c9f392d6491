package v1alpha1

// StandardCheck names a per-cluster check that every gate has unless it skips it.
//
// +kubebuilder:validation:Enum=reachable;same-revision;observed;no-failures;healthy;verified
// +kubebuilder:validation:MaxLength=32
type StandardCheck string

// The standard checks, each with the expression that it stands for.
const (
	CheckReachable    StandardCheck = "reachable"     // cluster.reachable
	CheckSameRevision StandardCheck = "same-revision" // cluster.revision == revision
	CheckObserved     StandardCheck = "observed"      // cluster.observedGeneration >= cluster.generation
	CheckNoFailures   StandardCheck = "no-failures"   // size(cluster.failures) == 0
	CheckHealthy      StandardCheck = "healthy"       // cluster.healthy
	CheckVerified     StandardCheck = "verified"      // cluster.verified
)

// Variable is a named expression.
type Variable struct {
	// The name after "variables.": letters, digits and underscores.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	// +required
	Name string `json:"name"`

	// A CEL expression of any type.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +required
	Expression string `json:"expression"`
}

// Check is an expression that must be true for the gate to pass.
//
// +kubebuilder:validation:XValidation:rule="!(self.name in ['reachable', 'same-revision', 'observed', 'no-failures', 'healthy', 'verified'])",message="this is the name of a standard check: choose another",fieldPath=".name"
type Check struct {
	// The name that status and messages use: letters, digits, '-', '_' and '.'.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$`
	// +required
	Name string `json:"name"`

	// A CEL expression that gives a bool. If it reads "cluster", itself or through a variable, it runs once
	// per cluster and maxUnready applies; otherwise it runs once for the fleet. An error counts as false.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +required
	Expression string `json:"expression"`

	// What to say when the check is false.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`

	// A CEL expression that gives the text to say when the check is false.
	// If it fails or gives no text, message is used, and then the expression itself.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	MessageExpression string `json:"messageExpression,omitempty"`
}

// FailureRule is an expression that fails the gate when it stays true.
type FailureRule struct {
	// The name that status and messages use: letters, digits, '-', '_' and '.'.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$`
	// +required
	Name string `json:"name"`

	// A CEL expression that gives a bool. If it reads "cluster", it is true when it is true on any cluster
	// that is not Pending, whatever maxUnready allows. An error blocks the gate and does not fail it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +required
	Expression string `json:"expression"`

	// How long the expression must stay true. Without it the gate fails at once.
	// +optional
	For *Duration `json:"for,omitempty"`

	// What to say when the rule is true.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`

	// A CEL expression that gives the text to say when the rule is true.
	// If it fails or gives no text, message is used, and then the expression itself.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	MessageExpression string `json:"messageExpression,omitempty"`
}
