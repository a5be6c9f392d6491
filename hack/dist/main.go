// Command dist builds a release: an archive for each platform, their checksums and a krew manifest.
// Run it from the repository's root, with make dist. Arguments after -- go to go build.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	versionSymbol = "github.com/rolloutgate/rolloutgate/internal/version.version"
	plugin        = "kubectl-rolloutgate"
	shim          = "kubectl_complete-rolloutgate"
)

var (
	programs = []string{plugin, "rolloutgate-sandbox", "rolloutgate-controller"}

	// krew takes only a semantic version with a leading v.
	versionPattern  = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	platformPattern = regexp.MustCompile(`^([a-z0-9]+)/([a-z0-9]+)$`)
)

type release struct {
	version, url, out string
	buildFlags        []string
}

// artifact is the archive of one platform.
type artifact struct{ os, arch, name, sha256 string }

func (a artifact) executable(program string) string {
	if a.os == "windows" {
		return program + ".exe"
	}
	return program
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "The release, as in v1.2.3.")
	flag.StringVar(&r.url, "url", "", "Where the archives will be published.")
	flag.StringVar(&r.out, "out", "dist", "The folder to write to.")
	platforms := flag.String("platforms", "", "OS/ARCH pairs, separated by spaces.")
	flag.Parse()
	r.buildFlags = flag.Args()
	if err := r.write(strings.Fields(*platforms)); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r release) write(platforms []string) error {
	artifacts, err := r.plan(platforms)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	var checksums []byte
	for i := range artifacts {
		a := &artifacts[i]
		if err := r.build(a); err != nil {
			return fmt.Errorf("%s/%s: %w", a.os, a.arch, err)
		}
		checksums = fmt.Appendf(checksums, "%s  %s\n", a.sha256, a.name)
		fmt.Println(filepath.Join(r.out, a.name))
	}
	manifest, err := r.krewManifest(artifacts)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(r.out, "checksums.txt"), checksums, 0o644),
		os.WriteFile(filepath.Join(r.out, "rolloutgate.yaml"), manifest, 0o644),
	)
}

// plan refuses bad input before the first build, which takes minutes.
func (r release) plan(platforms []string) ([]artifact, error) {
	if !versionPattern.MatchString(r.version) {
		return nil, fmt.Errorf("VERSION is %q; write it as v1.2.3 or v1.2.3-rc.1", r.version)
	}
	if len(platforms) == 0 {
		return nil, errors.New("DIST_PLATFORMS is empty; list at least one, as in linux/amd64")
	}
	var artifacts []artifact
	for _, platform := range slices.Compact(slices.Sorted(slices.Values(platforms))) {
		parts := platformPattern.FindStringSubmatch(platform)
		if parts == nil {
			return nil, fmt.Errorf("DIST_PLATFORMS holds %q; write OS/ARCH pairs separated by spaces, as in linux/amd64", platform)
		}
		a, suffix := artifact{os: parts[1], arch: parts[2]}, "tar.gz"
		if a.os == "windows" {
			suffix = "zip"
		}
		a.name = fmt.Sprintf("rolloutgate_%s_%s_%s.%s", r.version, a.os, a.arch, suffix)
		artifacts = append(artifacts, a)
	}
	return artifacts, nil
}

// build writes the archive and sets its checksum.
func (r release) build(a *artifact) error {
	bin, err := os.MkdirTemp("", "rolloutgate-dist-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(bin) }()

	args := slices.Concat([]string{"build"}, r.buildFlags, []string{"-ldflags", "-s -w -X " + versionSymbol + "=" + r.version, "-o", bin})
	files := []file{{"LICENSE", 0o644}}
	for _, program := range programs {
		args = append(args, "./cmd/"+program)
		files = append(files, file{filepath.Join(bin, a.executable(program)), 0o755})
	}
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+a.os, "GOARCH="+a.arch)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("go build: %w", err)
	}

	var archive []byte
	if a.os == "windows" {
		archive, err = packZip(files)
	} else {
		archive, err = packTar(append(files, file{filepath.Join("hack", "dist", shim), 0o755}))
	}
	if err != nil {
		return err
	}
	a.sha256 = fmt.Sprintf("%x", sha256.Sum256(archive))
	return os.WriteFile(filepath.Join(r.out, a.name), archive, 0o644)
}
