package karmada_test

import (
	"path"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/rolloutgate/rolloutgate/internal/manager"
)

func TestOverlayMountsTheKubeconfigThatItNames(t *testing.T) {
	s := newScene(t, "overlay")
	var controller appsv1.Deployment
	for document := range strings.SplitSeq(host.Kubectl().Must(t, "kustomize", s.example("controller")), "\n---\n") {
		if strings.Contains(document, "\nkind: Deployment\n") {
			s.Expect(yaml.UnmarshalStrict([]byte(document), &controller)).To(Succeed())
		}
	}
	pod := controller.Spec.Template.Spec
	s.Expect(pod.Containers).To(HaveLen(1))

	var options manager.Options
	flags := pflag.NewFlagSet("controller", pflag.ContinueOnError)
	options.AddFlags(flags)
	s.Expect(flags.Parse(pod.Containers[0].Args)).To(Succeed())
	folder, file := path.Split(options.SourceKubeconfigs["karmada"])
	s.Expect(file).To(Equal("kubeconfig"))
	s.Expect(pod.Containers[0].VolumeMounts).To(ContainElement(And(HaveField("Name", "karmada"), HaveField("MountPath", path.Clean(folder)))))
	s.Expect(pod.Volumes).To(ContainElement(And(HaveField("Name", "karmada"), HaveField("Secret.SecretName", "karmada-kubeconfig"))))
}
