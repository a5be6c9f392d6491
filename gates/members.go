package gates

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// checkMembers finds the faults in spec.members that the CRD cannot.
func checkMembers(members *v1alpha1.Members, fault func(string, error)) {
	if members == nil {
		return
	}
	selector := func(field string, s *v1alpha1.LabelSelector) {
		if _, err := s.AsSelector(); err != nil {
			fault("spec.members."+field, err)
		}
	}
	key := func(field, key string) {
		if problems := validation.IsQualifiedName(key); key != "" && len(problems) > 0 {
			fault("spec.members."+field, errors.New("not a valid key: "+strings.Join(problems, "; ")))
		}
	}
	selector("secretSelector", members.SecretSelector)
	selector("clusterProfileSelector", members.ClusterProfileSelector)
	for i, resource := range members.Resources {
		selector(fmt.Sprintf("resources[%d].selector", i), resource.Selector)
	}
	key("revisionLabel", members.RevisionLabel)
	key("revisionAnnotation", strings.ToLower(members.RevisionAnnotation))
}

// describeSource gives status.source.
func describeSource(spec *v1alpha1.RolloutGateSpec) string {
	if spec.Source == nil && spec.Members != nil {
		return "members"
	}
	return spec.Source.String()
}
