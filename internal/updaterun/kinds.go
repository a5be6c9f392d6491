package updaterun

import (
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

const (
	placementGroup = "placement.kubernetes-fleet.io"
	// version is the one that KubeFleet stores. A write through v1 erases the fields that v1 lacks.
	version = "v1beta1"

	labelPlacement = "kubernetes-fleet.io/parent-CRP"
	labelIndex     = "kubernetes-fleet.io/resource-index"
)

// family is the kinds that go with one kind of placement.
type family struct {
	run, request, strategy, binding, snapshot *source.Kind
}

var (
	clusterScoped = newFamily("Cluster", false)
	namespaced    = newFamily("", true)

	gateKind = source.NewKind[gateWire](source.Kind{
		Group: v1alpha1.GroupVersion.Group, Kind: v1alpha1.Kind, Versions: []string{v1alpha1.GroupVersion.Version}, Local: true,
	})
)

func newFamily(prefix string, local bool) *family {
	describe := func(kind string) source.Kind {
		return source.Kind{Platform: "kubefleet", Group: placementGroup, Kind: prefix + kind, Versions: []string{version}, Local: local}
	}
	return &family{
		run:      source.NewKind[runWire](describe("StagedUpdateRun")),
		request:  source.NewKind[requestWire](describe("ApprovalRequest")),
		strategy: source.NewKind[strategyWire](describe("StagedUpdateStrategy")),
		binding:  source.NewKind[bindingWire](describe("ResourceBinding")),
		snapshot: source.NewKind[snapshotWire](describe("ResourceSnapshot")),
	}
}

// resourceOf gives the plural that paths and RBAC use.
func resourceOf(kind *source.Kind) string {
	name := strings.ToLower(kind.Kind)
	if stem, found := strings.CutSuffix(name, "y"); found {
		return stem + "ies"
	}
	return name + "s"
}

// pathOf gives the path of a kind's objects. The namespace applies only to kinds that are Local.
func pathOf(kind *source.Kind, namespace string) string {
	prefix := path.Join("/apis", kind.Group, kind.Versions[0])
	if kind.Local && namespace != "" {
		prefix = path.Join(prefix, "namespaces", namespace)
	}
	return path.Join(prefix, resourceOf(kind))
}

// placement names a placement. The namespace is "" for a cluster-scoped one.
type placement struct{ namespace, name string }

func placementOf(gateNamespace string, spec *v1alpha1.KubeFleetSource) placement {
	if spec.Kind == v1alpha1.ResourcePlacement {
		return placement{gateNamespace, spec.Name}
	}
	return placement{name: spec.Name}
}

func (p placement) kinds() *family {
	if p.namespace == "" {
		return clusterScoped
	}
	return namespaced
}

func (p placement) scope() string { return scopeOf(p.namespace, p.name) }

func scopeOf(namespace, name string) string { return namespace + "/" + name }

// identity is what a write needs to reach exactly the object that was read.
type identity struct{ name, uid, resourceVersion string }

func identityOf(meta *source.Metadata) identity {
	return identity{meta.Name, meta.UID, meta.ResourceVersion}
}

type requestWire struct {
	source.Header
	Spec struct {
		Run   string `json:"parentStageRollout"`
		Stage string `json:"targetStage"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// request is an approval request, filed under the name of its run.
type request struct {
	identity
	scope, stage string
	generation   int64
	conditions   []metav1.Condition
}

func (r *request) Key() source.Key { return source.Key{Scope: r.scope} }

func (w *requestWire) Trim() source.Object {
	if w.Metadata.Deleting() {
		return nil
	}
	return &request{
		identity: identityOf(&w.Metadata), scope: scopeOf(w.Metadata.Namespace, w.Spec.Run), stage: w.Spec.Stage,
		generation: w.Metadata.Generation, conditions: w.Status.Conditions,
	}
}

// presence is an object of which only its existence matters.
type presence source.Key

func (p presence) Key() source.Key { return source.Key(p) }

type strategyWire struct{ source.Header }

func (w *strategyWire) Trim() source.Object {
	if w.Metadata.Deleting() {
		return nil
	}
	return presence{Scope: scopeOf(w.Metadata.Namespace, w.Metadata.Name)}
}

type snapshotWire struct{ source.Header }

func (w *snapshotWire) Trim() source.Object {
	if w.Metadata.Deleting() {
		return nil
	}
	return presence{Scope: scopeOf(w.Metadata.Namespace, w.Metadata.Labels[labelPlacement]), Slot: w.Metadata.Labels[labelIndex]}
}

type bindingWire struct {
	source.Header
	Spec struct {
		TargetCluster        string `json:"targetCluster"`
		ResourceSnapshotName string `json:"resourceSnapshotName"`
	} `json:"spec"`
}

// binding says which index a cluster was last told to run. One that is Unscheduled still runs it.
type binding struct{ scope, cluster, index string }

func (b *binding) Key() source.Key { return source.Key{Scope: b.scope, Slot: b.cluster} }

func (w *bindingWire) Trim() source.Object {
	name := w.Metadata.Labels[labelPlacement]
	index, released := strings.CutSuffix(strings.TrimPrefix(w.Spec.ResourceSnapshotName, name+"-"), "-snapshot")
	if !released || w.Metadata.Deleting() {
		return nil
	}
	return &binding{scope: scopeOf(w.Metadata.Namespace, name), cluster: w.Spec.TargetCluster, index: index}
}
