package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"github.com/rolloutgate/rolloutgate/config/crd"
)

func TestEditorSchema(t *testing.T) {
	g := NewWithT(t)
	text, err := editorSchema([]byte(crd.YAML))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Contains(string(text), "x-kubernetes-")).To(BeFalse())
	var schema spec.Schema
	g.Expect(json.Unmarshal(text, &schema)).To(Succeed())
	check := func(document string) error {
		var value any
		g.Expect(yaml.Unmarshal([]byte(document), &value)).To(Succeed())
		return validate.AgainstSchema(&schema, value, strfmt.Default)
	}

	paths, err := filepath.Glob("../../examples/*/*.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	gates := 0
	for _, path := range paths {
		data, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		for document := range strings.SplitSeq(string(data), "\n---\n") {
			if strings.Contains(document, "\nkind: RolloutGate\n") {
				g.Expect(check(document)).To(Succeed(), path)
				gates++
			}
		}
	}
	g.Expect(gates).To(BeNumerically(">", 5))

	const head = "apiVersion: rolloutgate.dev/v1alpha1\nkind: RolloutGate\nmetadata: {name: web}\nspec: "
	for document, want := range map[string]string{
		head + "{saok: 1m}":                        "saok",
		head + "{checks: [{name: a, expr: b}]}":    "expr",
		head + "{revision: 7}":                     "spec.revision",
		head + "{soak: 1d}":                        "spec.soak",
		head + "{skipChecks: [healthy, healthy]}":  "duplicates",
		strings.Replace(head, "v1alpha1", "v1", 1): "apiVersion",
	} {
		g.Expect(check(document)).To(MatchError(ContainSubstring(want)), document)
	}
}
