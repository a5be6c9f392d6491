package v1alpha1

// KuratorSource names a Kurator Application in the gate's namespace.
type KuratorSource struct {
	// The Application's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +required
	Name string `json:"name"`

	// Judges only this sync policy. One with no name is called APPLICATION-INDEX, counting from 0.
	// Without it, each cluster must satisfy every policy that selects it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	SyncPolicy string `json:"syncPolicy,omitempty"`
}
