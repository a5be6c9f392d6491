package health

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Manifest is all that is kept of a workload object or manifest. It is immutable once decoded.
type Manifest struct {
	APIVersion, Kind, Namespace, Name string
	// Labels and Annotations are nil when empty. Annotations have been through [SafeAnnotations].
	Labels, Annotations map[string]string
	Generation          int64
	Deleting            bool
	// Images are those of every container list anywhere under spec, sorted and distinct.
	Images []string

	spec spec
	// unreadable names the first field that had an unexpected type. Its value is not kept.
	unreadable string
}

// document is an object as it arrives. Its fields take any type, so that one
// odd manifest cannot fail the list or watch that carries it.
type document struct {
	APIVersion any `json:"apiVersion,omitempty"`
	Kind       any `json:"kind,omitempty"`
	Metadata   struct {
		Namespace         any `json:"namespace,omitempty"`
		Name              any `json:"name,omitempty"`
		Labels            any `json:"labels,omitempty"`
		Annotations       any `json:"annotations,omitempty"`
		Generation        any `json:"generation,omitempty"`
		DeletionTimestamp any `json:"deletionTimestamp,omitempty"`
	} `json:"metadata"`
	Spec any `json:"spec,omitempty"`
	// Unreadable carries Manifest.unreadable through a recording.
	Unreadable any `json:"rolloutgate.dev/unreadable,omitempty"`
}

// UnmarshalJSON keeps only what Manifest declares, and of a Secret only its identity.
// It fails only on malformed JSON: a field of an unexpected type is remembered for [Judge].
func (m *Manifest) UnmarshalJSON(raw []byte) error {
	var doc document
	unreadable, err := unmarshalLeniently(raw, &doc)
	if err != nil {
		return err
	}
	*m = doc.manifest(unreadable)
	return nil
}

// unmarshalLeniently decodes as the API server does, and returns the name of
// a field of the wrong type in place of an error. The other fields are decoded all the same.
func unmarshalLeniently(raw []byte, into any) (unreadable string, err error) {
	err = kjson.Unmarshal(raw, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return "the object", nil
		}
		return strings.TrimPrefix(wrong.Field, "document."), nil
	}
	return "", err
}

func (d *document) manifest(unreadable string) Manifest {
	r := reader{unreadable: unreadable}
	m := Manifest{
		APIVersion: as[string](&r, d.APIVersion, "apiVersion"),
		Kind:       as[string](&r, d.Kind, "kind"),
		Namespace:  as[string](&r, d.Metadata.Namespace, "metadata.namespace"),
		Name:       as[string](&r, d.Metadata.Name, "metadata.name"),
	}
	if !m.isSecret() {
		m.Labels = r.stringMap(d.Metadata.Labels, "metadata.labels")
		m.Annotations = SafeAnnotations(r.stringMap(d.Metadata.Annotations, "metadata.annotations"))
		m.Generation = r.integer(d.Metadata.Generation, "metadata.generation")
		m.Deleting = as[string](&r, d.Metadata.DeletionTimestamp, "metadata.deletionTimestamp") != ""
		m.Images = appendImages(nil, d.Spec)
		slices.Sort(m.Images)
		m.Images = slices.Compact(m.Images)
		m.spec = readSpec(&r, m.groupKind(), d.Spec)
	}
	if recorded, _ := d.Unreadable.(string); recorded != "" {
		r.unreadable = recorded
	}
	m.unreadable = r.unreadable
	return m
}

// MarshalJSON writes a partial object that decodes to an equal Manifest.
// Images are listed as the containers of a pod template, wherever they were found.
func (m Manifest) MarshalJSON() ([]byte, error) {
	var d document
	d.APIVersion, d.Kind, d.Unreadable = omitZero(m.APIVersion), omitZero(m.Kind), omitZero(m.unreadable)
	d.Metadata.Namespace, d.Metadata.Name = omitZero(m.Namespace), omitZero(m.Name)
	d.Metadata.Generation = omitZero(m.Generation)
	if len(m.Labels) > 0 {
		d.Metadata.Labels = m.Labels
	}
	if len(m.Annotations) > 0 {
		d.Metadata.Annotations = m.Annotations
	}
	if m.Deleting {
		d.Metadata.DeletionTimestamp = "1970-01-01T00:00:00Z" // only its presence is kept
	}
	fields := m.spec.fields(m.groupKind())
	if len(m.Images) > 0 {
		containers := make([]map[string]string, len(m.Images))
		for i, image := range m.Images {
			containers[i] = map[string]string{"image": image}
		}
		fields["template"] = map[string]any{"spec": map[string]any{"containers": containers}}
	}
	if len(fields) > 0 {
		d.Spec = fields
	}
	return json.Marshal(d)
}

func omitZero[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// Ref returns "Kind namespace/name", or "Kind name" at cluster scope.
func (m *Manifest) Ref() string {
	if m.Namespace == "" {
		return m.Kind + " " + m.Name
	}
	return m.Kind + " " + m.Namespace + "/" + m.Name
}

// Replicas returns spec.replicas, if it is set and the kind's rule reads it.
func (m *Manifest) Replicas() (count int64, ok bool) { return m.spec.replicas, m.spec.hasReplicas }

func (m *Manifest) groupKind() groupKind { return groupKindOf(m.APIVersion, m.Kind) }

func (m *Manifest) isSecret() bool { return m.groupKind() == groupKind{"", "Secret"} }

// appendImages walks a value of unknown shape, so what is not a list of containers is no fault.
func appendImages(images []string, value any) []string {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			images = appendImages(images, item)
		}
	case map[string]any:
		for key, child := range value {
			if key == "containers" || key == "initContainers" || key == "ephemeralContainers" {
				containers, _ := child.([]any)
				for _, item := range containers {
					container, _ := item.(map[string]any)
					if image, _ := container["image"].(string); image != "" {
						images = append(images, image)
					}
				}
			}
			images = appendImages(images, child)
		}
	}
	return images
}
