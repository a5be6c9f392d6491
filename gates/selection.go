package gates

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// selection is a compiled spec.clusters.
type selection struct {
	selector, optional labels.Selector
	names              sets.Set[string]
	minCount           int
	maxUnready         intstr.IntOrString
	groupBy            string
}

// group identifies the clusters that share a value of the groupBy label.
// Without groupBy, all clusters are in the zero group.
type group struct {
	value      string
	unlabelled bool
}

func compileSelection(spec *v1alpha1.ClusterSelection, fault func(string, error)) selection {
	s := selection{selector: labels.Everything(), optional: labels.Nothing(), minCount: 1}
	if spec == nil {
		return s
	}
	s.names, s.minCount, s.groupBy = sets.New(spec.Names...), max(1, int(spec.MinCount)), spec.GroupBy
	var err error
	if spec.Selector != nil {
		if s.selector, err = spec.Selector.AsSelector(); err != nil {
			fault("spec.clusters.selector", err)
		}
	}
	if s.optional, err = spec.Optional.AsSelector(); err != nil {
		fault("spec.clusters.optional", err)
	}
	if spec.MaxUnready != nil {
		s.maxUnready = *spec.MaxUnready
		if _, err := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnready, 1, false); err != nil {
			fault("spec.clusters.maxUnready", err)
		}
	}
	if s.groupBy != "" {
		if problems := validation.IsQualifiedName(s.groupBy); len(problems) > 0 {
			fault("spec.clusters.groupBy", errors.New("not a label key: "+strings.Join(problems, "; ")))
		}
	}
	if len(s.names) > 0 && s.minCount > len(s.names) {
		fault("spec.clusters.minCount", errors.New("it exceeds the number of clusters in names, so the gate could never pass"))
	}
	return s
}

func (s *selection) selects(c *Cluster) bool {
	return (len(s.names) == 0 || s.names.Has(c.Name)) && (c.LabelsUnknown || s.selector.Matches(labels.Set(c.Labels)))
}

func (s *selection) leavesOut(c *Cluster) bool {
	return !c.Reachable && !c.LabelsUnknown && !c.NeverOptional && s.optional.Matches(labels.Set(c.Labels))
}

func (s *selection) groupOf(c *Cluster) group {
	if s.groupBy == "" {
		return group{}
	}
	value, labelled := c.Labels[s.groupBy]
	return group{value: value, unlabelled: !labelled}
}

// tolerates says how many of total clusters may be unready.
func (s *selection) tolerates(total int) int {
	// The value was checked when it was compiled.
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(&s.maxUnready, total, false)
	return allowed
}

// where names a group in a message, after the word "clusters".
func (s *selection) where(g group) string {
	switch {
	case s.groupBy == "":
		return ""
	case g.unlabelled:
		return " without the label " + s.groupBy
	}
	return " with " + s.groupBy + "=" + g.value
}
