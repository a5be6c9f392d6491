// Package docs_test keeps the manual's links and gates working.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/internal/cli"
)

var (
	block   = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

// pages gives the text of each page by its path.
func pages(g *WithT) map[string]string {
	paths, err := filepath.Glob("../../docs/*.md")
	g.Expect(err).NotTo(HaveOccurred())
	texts := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		texts[path] = string(text)
	}
	return texts
}

func anchors(text string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(block.ReplaceAllString(text, ""), -1) {
		kept := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(kept, " ", "-"))
	}
	return all
}

func TestLinksLeadSomewhere(t *testing.T) {
	g := NewWithT(t)
	texts := pages(g)
	for path, text := range texts {
		if name := filepath.Base(path); name != "README.md" {
			g.Expect(texts["../../README.md"]).To(ContainSubstring("(docs/"+name+")"), "the README lists every page")
		}
		for _, match := range link.FindAllStringSubmatch(block.ReplaceAllString(text, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			g.Expect(target).To(BeAnExistingFile(), "in %s", path)
			if match[2] != "" {
				g.Expect(anchors(texts[target])).To(ContainElement(match[2]), "%s in %s", match[0], path)
			}
		}
	}
}

func TestWholeGatesAreValid(t *testing.T) {
	g, found := NewWithT(t), 0
	for path, text := range pages(g) {
		for _, match := range block.FindAllStringSubmatch(text, -1) {
			template := strings.Contains(match[2], "{{")
			if match[1] != "yaml" || template || !strings.Contains(match[2], "\nkind: RolloutGate\n") {
				continue
			}
			found++
			var output strings.Builder
			code := cli.Run(t.Context(), []string{"validate", "-f", "-"}, cli.Streams{In: strings.NewReader(match[2]), Out: &output, Err: &output})
			g.Expect(code).To(BeZero(), "%s:\n%s", path, output.String())
		}
	}
	g.Expect(found).To(BeNumerically(">=", 3))
}
