package health

import (
	"strconv"
	"strings"
)

// spec holds the spec fields that rules read. Each is read only from the kinds
// that define it, since the same name may mean anything in another kind.
type spec struct {
	partition   string // a count or a percentage; "" for none
	replicas    int64
	hasReplicas bool
	flags       flag
}

type flag uint8

const (
	flagPaused flag = 1 << iota
	flagSuspended
	flagOnDelete
	flagOCI
	flagWorkloadRef
	flagLoadBalancer
)

func (s spec) has(f flag) bool { return s.flags&f != 0 }

func (s spec) wantedReplicas() int64 {
	if s.hasReplicas {
		return s.replicas
	}
	return 1
}

// specLayout says where a kind keeps the fields of spec.
type specLayout struct {
	replicas   bool
	partitions []string // paths, which differ between API versions
	flags      []flagField
}

// flagField sets a flag when the field at path has the given value: true, a string, or any object.
type flagField struct {
	flag  flag
	path  string
	value any
}

var (
	pausedField        = flagField{flagPaused, "spec.paused", true}
	rollingPausedField = flagField{flagPaused, "spec.updateStrategy.rollingUpdate.paused", true}
	suspendField       = flagField{flagSuspended, "spec.suspend", true}
	onDeleteField      = flagField{flagOnDelete, "spec.updateStrategy.type", "OnDelete"}

	deploymentLayout = specLayout{replicas: true, flags: []flagField{pausedField}}
	daemonSetLayout  = specLayout{
		partitions: []string{"spec.updateStrategy.rollingUpdate.partition"},
		flags:      []flagField{rollingPausedField, onDeleteField},
	}
	statefulSetLayout = specLayout{replicas: true, partitions: daemonSetLayout.partitions, flags: daemonSetLayout.flags}
	cloneSetLayout    = specLayout{
		replicas:   true,
		partitions: []string{"spec.updateStrategy.partition", "spec.updateStrategy.rollingUpdate.partition"},
		flags:      []flagField{{flagPaused, "spec.updateStrategy.paused", true}, rollingPausedField, onDeleteField},
	}
	suspendLayout        = specLayout{flags: []flagField{suspendField}}
	helmRepositoryLayout = specLayout{flags: []flagField{suspendField, {flagOCI, "spec.type", "oci"}}}
	rolloutLayout        = specLayout{flags: []flagField{pausedField, {flagWorkloadRef, "spec.workloadRef", struct{}{}}}}
	serviceLayout        = specLayout{flags: []flagField{{flagLoadBalancer, "spec.type", "LoadBalancer"}}}
)

func layoutOf(kind groupKind) specLayout {
	switch kind {
	case serviceKind:
		return serviceLayout
	case replicaSetKind:
		return specLayout{replicas: true}
	}
	return rules[kind].layout
}

func readSpec(r *reader, kind groupKind, raw any) spec {
	var s spec
	layout := layoutOf(kind)
	if layout.replicas {
		if value := r.lookup(raw, "spec.replicas"); value != nil {
			s.replicas, s.hasReplicas = r.integer(value, "spec.replicas"), true
		}
	}
	for _, path := range layout.partitions {
		value := r.lookup(raw, path)
		partition, ok := value.(string)
		if !ok {
			partition = strconv.FormatInt(r.integer(value, path), 10)
		}
		if partition != "" && partition != "0" && partition != "0%" {
			s.partition = partition
		}
	}
	for _, field := range layout.flags {
		if field.isSet(r, r.lookup(raw, field.path)) {
			s.flags |= field.flag
		}
	}
	return s
}

func (f flagField) isSet(r *reader, value any) bool {
	switch want := f.value.(type) {
	case bool:
		return as[bool](r, value, f.path)
	case string:
		return as[string](r, value, f.path) == want
	default:
		return as[map[string]any](r, value, f.path) != nil
	}
}

// fields is the inverse of readSpec. Of a field's several paths it writes the first.
func (s spec) fields(kind groupKind) map[string]any {
	fields := map[string]any{}
	layout := layoutOf(kind)
	if s.hasReplicas {
		fields["replicas"] = s.replicas
	}
	if s.partition != "" && len(layout.partitions) > 0 {
		var value any = s.partition
		if n, err := strconv.ParseInt(s.partition, 10, 64); err == nil && strconv.FormatInt(n, 10) == s.partition {
			value = n
		}
		setField(fields, layout.partitions[0], value)
	}
	for _, field := range layout.flags {
		if s.has(field.flag) {
			setField(fields, field.path, field.value)
			s.flags &^= field.flag
		}
	}
	return fields
}

func setField(fields map[string]any, path string, value any) {
	keys := strings.Split(path, ".")[1:]
	for _, key := range keys[:len(keys)-1] {
		child, ok := fields[key].(map[string]any)
		if !ok {
			child = map[string]any{}
			fields[key] = child
		}
		fields = child
	}
	fields[keys[len(keys)-1]] = value
}
