package karmada_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/internal/sandbox/standin"
)

func TestStagedReleaseScript(t *testing.T) {
	s, plane := newScene(t, "shop"), controlPlane()
	karmada := s.imitateKarmada()
	s.runApart()
	host.Kubectl().Must(t, "apply", "-f", s.example("staged/gates.yaml"))
	for _, gate := range []string{"web-canary", "web-everywhere"} {
		host.Kubectl().Must(t, "patch", "-n", "shop", "rg", gate, "--type=merge", "-p", `{"spec": {"soak": null, "failureGrace": "0s"}}`)
		s.becomes(gate, "^Passed 1")
	}
	release := host.Command(s.example("staged/release.sh")).WithPlugin(host.Kubectl().Path).WithEnv("KARMADA_KUBECONFIG=" + plane.Kubeconfig)

	s.Expect(release.Must(t, "app:v2")).To(HaveSuffix("released app:v2\n"))
	for _, member := range members {
		s.Expect(karmada.history(member)).To(Equal([]string{"app:v1", "app:v2"}))
	}

	result := release.Run(t, "app:broken")
	s.Expect(result.ExitCode).To(Equal(1))
	s.Expect(result.Stderr).To(And(MatchRegexp(`web-canary .*Failed`), HaveSuffix("app:broken did not pass; reverted to app:v2\n")))
	s.Expect(karmada.history("member1")).To(Equal([]string{"app:v1", "app:v2", "app:broken", "app:v2"}))
	for _, member := range members[1:] {
		s.Expect(karmada.history(member)).To(Equal([]string{"app:v1", "app:v2"}), "the broken image stops at the canary")
	}
	s.Expect(s.verdict("web-everywhere")).To(HavePrefix("Passed 4 3/3"))
}

// imitateKarmada puts app:v1 on three members, under the example's policy.
func (s *scene) imitateKarmada() *imitation {
	t, plane := s.t, controlPlane()
	plane.Install(t, standin.Karmada()...)
	plane.EnsureNamespace(t, "shop")
	t.Cleanup(func() {
		plane.Kubectl().Must(t, "delete", "-A", "--all", "deployments,propagationpolicies,resourcebindings,works,clusters")
	})
	plane.Kubectl().Must(t, "apply", "-f", s.example("staged/policy.yaml"))
	uid := plane.Kubectl().Must(t, "create", "deployment", "-n", "shop", "web", "--image=app:v1", "-o", "jsonpath={.metadata.uid}")
	s.Expect(apply(t.Context(), plane.Client, `
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: shop, name: web-deployment, labels: {resourcebinding.karmada.io/permanent-id: web}}
spec: {resource: {uid: `+uid+`}, clusters: [{name: member1}, {name: member2}, {name: member3}]}
status: {schedulerObservedGeneration: 1, conditions: [{type: Scheduled, status: "True"}]}`)).To(Succeed())
	for _, member := range members {
		plane.EnsureNamespace(t, "karmada-es-"+member)
		s.Expect(apply(t.Context(), plane.Client, `
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: `+member+`}
status: {conditions: [{type: Ready, status: "True"}]}`)).To(Succeed())
	}

	karmada := &imitation{client: plane.Client, ran: map[string][]string{}}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- karmada.run(ctx) }()
	t.Cleanup(func() {
		stop()
		s.Expect(<-ended).To(Succeed())
	})
	return karmada
}
