package health

import (
	"maps"
	"strings"
)

// SafeAnnotations returns the annotations without those in which tools keep a
// copy of an object, or of patches to it: these hold environment values and Secret data.
// It never changes its argument, returns it when there is nothing to drop, and returns nil for none.
func SafeAnnotations(annotations map[string]string) map[string]string {
	safe := annotations
	for key, value := range annotations {
		if holdsCopy(key, value) {
			safe = maps.Clone(annotations)
			maps.DeleteFunc(safe, holdsCopy)
			break
		}
	}
	if len(safe) == 0 {
		return nil
	}
	return safe
}

func holdsCopy(key, value string) bool {
	switch key {
	case "objectset.rio.cattle.io/applied", // Rancher
		"banzaicloud.com/last-applied",
		"kapp.k14s.io/original",
		"kapp.k14s.io/original-diff",
		"kapp.k14s.io/original-diff-full",
		"policy.karmada.io/applied-overrides",
		"policy.karmada.io/applied-cluster-overrides":
		return true
	}
	if strings.HasSuffix(key, "last-applied-configuration") { // kubectl, KubeFleet, KubeVela
		return true
	}
	// Any other tool's copy is known by its shape: JSON of an object or of a pod template.
	if !strings.HasPrefix(strings.TrimSpace(value), "{") {
		return false
	}
	return strings.Contains(value, `"containers"`) ||
		strings.Contains(value, `"kind"`) && strings.Contains(value, `"metadata"`)
}
