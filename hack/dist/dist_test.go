package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestPlanRefusesBadInput(t *testing.T) {
	for _, c := range []struct {
		version   string
		platforms []string
		want      string
	}{
		{"1.2.3", []string{"linux/amd64"}, `VERSION is "1.2.3"`},
		{"v1.2.3 -X a=b", []string{"linux/amd64"}, "write it as v1.2.3"},
		{"v1.2.3", nil, "DIST_PLATFORMS is empty"},
		{"v1.2.3", []string{"linux/amd64,darwin/arm64"}, "separated by spaces"},
	} {
		_, err := release{version: c.version}.plan(c.platforms)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(c.want)))
	}
}

func TestWindowsGetsAZipAndAnExe(t *testing.T) {
	g := NewWithT(t)
	r := release{version: "v1.2.3", url: "https://example.com/v1.2.3/"}
	artifacts, err := r.plan([]string{"windows/amd64", "darwin/arm64", "windows/amd64"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(artifacts).To(HaveLen(2))
	g.Expect(r.krewManifest(artifacts)).To(And(
		ContainSubstring("uri: https://example.com/v1.2.3/rolloutgate_v1.2.3_darwin_arm64.tar.gz\n"),
		ContainSubstring("uri: https://example.com/v1.2.3/rolloutgate_v1.2.3_windows_amd64.zip\n"),
		ContainSubstring("bin: kubectl-rolloutgate\n"),
		ContainSubstring("bin: kubectl-rolloutgate.exe\n"),
	))
}

func TestArchivesDependOnContentAlone(t *testing.T) {
	g := NewWithT(t)
	files := []file{{filepath.Join(t.TempDir(), "tool.exe"), 0o755}}
	g.Expect(os.WriteFile(files[0].path, []byte("program"), 0o600)).To(Succeed())
	zipped, err := packZip(files)
	g.Expect(err).NotTo(HaveOccurred())
	tarred, err := packTar(files)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(os.Chtimes(files[0].path, time.Time{}, time.Unix(1e9, 0))).To(Succeed())
	g.Expect(packZip(files)).To(Equal(zipped))
	g.Expect(packTar(files)).To(Equal(tarred))

	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(fs.ReadFile(archive, "tool.exe")).To(BeEquivalentTo("program"))
}
