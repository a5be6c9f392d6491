package main

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

type krewPlugin struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            krewSpec          `json:"spec"`
}

type krewSpec struct {
	Version          string         `json:"version"`
	Homepage         string         `json:"homepage"`
	ShortDescription string         `json:"shortDescription"`
	Description      string         `json:"description"`
	Platforms        []krewPlatform `json:"platforms"`
}

type krewPlatform struct {
	Selector metav1.LabelSelector `json:"selector"`
	URI      string               `json:"uri"`
	SHA256   string               `json:"sha256"`
	Bin      string               `json:"bin"`
	Files    []krewFile           `json:"files"`
}

type krewFile struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// krewManifest has krew keep only the plugin and the licence of each archive.
func (r release) krewManifest(artifacts []artifact) ([]byte, error) {
	spec := krewSpec{
		Version:          r.version,
		Homepage:         "https://github.com/rolloutgate/rolloutgate",
		ShortDescription: "Wait for and explain rollouts across clusters",
		Description:      "Says whether a revision is really running, and healthy, on a fleet of clusters, and which clusters block it.",
	}
	for _, a := range artifacts {
		spec.Platforms = append(spec.Platforms, krewPlatform{
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{"os": a.os, "arch": a.arch}},
			URI:      strings.TrimSuffix(r.url, "/") + "/" + a.name,
			SHA256:   a.sha256,
			Bin:      a.executable(plugin),
			Files:    []krewFile{{a.executable(plugin), "."}, {"LICENSE", "."}},
		})
	}
	return yaml.Marshal(krewPlugin{
		TypeMeta: metav1.TypeMeta{APIVersion: "krew.googlecontainertools.github.com/v1alpha2", Kind: "Plugin"},
		Metadata: metav1.ObjectMeta{Name: "rolloutgate"},
		Spec:     spec,
	})
}
