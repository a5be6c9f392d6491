package main

import (
	"encoding/json"
	"fmt"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// editorSchema turns the CRD into a JSON Schema for files that people write.
func editorSchema(manifest []byte) ([]byte, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(manifest, &crd); err != nil {
		return nil, err
	}
	if n := len(crd.Spec.Versions); n != 1 {
		return nil, fmt.Errorf("it has %d versions, and a schema describes one", n)
	}
	version := crd.Spec.Versions[0]
	schema := version.Schema.OpenAPIV3Schema
	tighten(schema)
	schema.Schema = "http://json-schema.org/draft-04/schema#"
	schema.Title = crd.Spec.Names.Kind
	schema.Required = append([]string{"apiVersion", "kind", "metadata"}, schema.Required...)
	schema.Properties["apiVersion"] = constant(crd.Spec.Group + "/" + version.Name)
	schema.Properties["kind"] = constant(crd.Spec.Names.Kind)
	schema.Properties["status"] = apiextensionsv1.JSONSchemaProps{Type: "object", Description: schema.Properties["status"].Description}
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}

// tighten refuses unknown fields, as kubectl does, and drops the extensions that only an API server understands.
func tighten(s *apiextensionsv1.JSONSchemaProps) {
	s.UniqueItems = s.XListType != nil && *s.XListType == "set"
	s.XValidations, s.XListType, s.XListMapKeys, s.XMapType, s.XIntOrString = nil, nil, nil, nil, false
	for name, property := range s.Properties {
		tighten(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		tighten(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		tighten(s.AdditionalProperties.Schema)
	}
	if len(s.Properties) > 0 {
		s.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: false}
	}
}

func constant(value string) apiextensionsv1.JSONSchemaProps {
	return apiextensionsv1.JSONSchemaProps{Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(strconv.Quote(value))}}}
}
