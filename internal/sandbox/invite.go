package sandbox

import (
	_ "embed" // for the directive below
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rolloutgate/rolloutgate/internal/sandbox/hub"
)

// starter is a gate for the user to apply and edit.
//
//go:embed mine.yaml
var starter []byte

// invite hands the server over to the user.
func invite(screen *screen, server *hub.Hub, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	kubeconfig, gate := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "mine.yaml")
	if err := server.WriteKubeconfig(kubeconfig, namespace); err != nil {
		return err
	}
	if err := os.WriteFile(gate, starter, 0o600); err != nil {
		return err
	}
	screen.heading("Your turn, in another terminal")
	screen.commands(
		"export KUBECONFIG="+shellWord(kubeconfig),
		"kubectl get rolloutgates",
		"kubectl describe rolloutgate web-v2",
		"kubectl explain rolloutgate.spec",
	)
	screen.paragraph("Apply a gate of your own, and wait for it as a pipeline would:")
	screen.commands(
		"kubectl apply -f "+shellWord(gate),
		"kubectl wait rolloutgate/mine --for=condition=Passed --timeout=1m",
	)
	screen.paragraph("Take a cluster out of production, and see the pass withdrawn:")
	screen.commands(
		"kubectl label membercluster member-3 env=test --overwrite",
		"kubectl wait rolloutgate/mine --for=condition=Passed=False --timeout=1m",
		"kubectl get rolloutgate mine",
	)
	screen.paragraph("Press Ctrl-C to stop the sandbox and remove its files.")
	return nil
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes text for a POSIX shell, if it needs that.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
